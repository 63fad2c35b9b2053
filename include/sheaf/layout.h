/* A digest of the declarations in the public headers. It ends the shared libraries' names, and they
 * refuse a program that was compiled with another. The test `install_layout` gives its value. */
#ifndef SHEAF_LAYOUT_H
#define SHEAF_LAYOUT_H

enum { SHEAF_LAYOUT = 73763236 };

#endif
