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

void image_orient(image *picture, unsigned orientation)
{
    if (orientation >= ORIENTATION_TRANSPOSED) {
        image stored = *picture;
        picture->width = stored.height;
        picture->height = stored.width;
        picture->x_step = stored.y_step;
        picture->y_step = stored.x_step;
    }
    /* With or without that transposition, the four are: as is, mirrored, both, upside down. */
    unsigned flips = (orientation - 1) % 4;
    if (flips == 1 || flips == 2) {
        picture->origin = image_pixel(picture, picture->width - 1, 0);
        picture->x_step = -picture->x_step;
    }
    if (flips >= 2) {
        picture->origin = image_pixel(picture, 0, picture->height - 1);
        picture->y_step = -picture->y_step;
    }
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
