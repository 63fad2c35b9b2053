/* PNG files by libpng. */
#include "codecs/codecs.h"

#if !SHEAF_BUILT_WITH_PNG

const char PNG_MISSING[] =
    "this sheaf was built without libpng; install libpng-dev and build it again";

outcome write_png(FILE *png, const void *rgb, int width, int height) {
    (void)png, (void)rgb, (void)width, (void)height;
    return FAIL("--plot: %s", PNG_MISSING);
}

#else

#include <png.h>

const char PNG_MISSING[] = "";

outcome write_png(FILE *png, const void *rgb, int width, int height) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)width,
                       .height = (png_uint_32)height,
                       .format = PNG_FORMAT_RGB};
    if (!png_image_write_to_stdio(&image, png, 0, rgb, 0, NULL))
        return FAIL("--plot: %s", image.message);
    return DONE;
}

#endif
