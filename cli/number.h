/* Numbers as they are shown to people. */
#ifndef SHEAF_CLI_NUMBER_H
#define SHEAF_CLI_NUMBER_H

typedef struct number_text {
    char text[32];
} number_text;

/* With no more digits than it takes to read back as the same number. */
number_text exact(double value);

/* To that many significant decimal digits. */
double rounded(double value, int digits);

/* Such as "1.5 GB". */
number_text in_bytes(double bytes);

#endif
