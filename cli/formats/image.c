#include "image.h"

bool image_create(image *picture, const char *name, size_t width, size_t height, size_t channels)
{
    if (width > IMAGE_MAX_SIDE || height > IMAGE_MAX_SIDE || width * height > IMAGE_MAX_PIXELS)
        return FAIL("%s: %zu x %zu pixels is past the image size limit: %d in all, and %d a side",
                    name, width, height, IMAGE_MAX_PIXELS, IMAGE_MAX_SIDE);
    uint8_t *memory = calloc(width * height + 1, channels);
    *picture = (image){.memory = memory,
                       .origin = memory,
                       .width = width,
                       .height = height,
                       .channels = channels,
                       .x_step = (ptrdiff_t)channels,
                       .y_step = (ptrdiff_t)(width * channels)};
    return memory || FAIL("%s: out of memory for %zu x %zu pixels", name, width, height);
}

image image_turned(image stored, unsigned orientation)
{
    image turned = stored;
    if (orientation >= ORIENTATION_TRANSPOSED) {
        turned.width = stored.height;
        turned.height = stored.width;
        turned.x_step = stored.y_step;
        turned.y_step = stored.x_step;
    }
    /* With or without that transposition, the four are: as is, mirrored, both, upside down. */
    unsigned flips = (orientation - 1) % 4;
    bool mirrored = flips == 1 || flips == 2, upside_down = flips >= 2;
    turned.origin =
        image_pixel(&turned, mirrored ? turned.width - 1 : 0, upside_down ? turned.height - 1 : 0);
    turned.x_step *= mirrored ? -1 : 1;
    turned.y_step *= upside_down ? -1 : 1;
    return turned;
}

void image_make_grey(image *picture)
{
    for (size_t y = 0; picture->channels == 3 && y < picture->height; y++) {
        for (size_t x = 0; x < picture->width; x++) {
            uint8_t *rgb = image_pixel(picture, x, y);
            rgb[0] = (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 32768) >> 16);
        }
    }
    picture->channels = 1;
}

bool image_read(FILE *stream, const char *name, image *picture)
{
    bool jpeg = ungetc(getc(stream), stream) == JPEG_FIRST_BYTE;
#ifdef QX_HAVE_JPEG
    if (jpeg)
        return image_read_jpeg(stream, name, picture);
#endif
#ifdef QX_HAVE_PNG
    if (!jpeg)
        return image_read_png(stream, name, picture);
#endif
    (void)picture;
    return FAIL("%s: this qexact was built without %s, so it cannot read the image; install its "
                "headers and build again, or give a .npy file",
                name, jpeg ? "libjpeg" : "libpng");
}
