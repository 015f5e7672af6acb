/* JPEG, through libjpeg. */
#include "image.h"

#ifdef QX_HAVE_JPEG

#include <jpeglib.h>

#include <jerror.h>
#include <setjmp.h>

/* Each scan of a progressive file is a pass over the image, and may take only a few bytes. */
#define MAX_SCANS 100

typedef struct {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    const char *name;
    jmp_buf escape;
} decoder;

static void on_error(j_common_ptr info)
{
    decoder *self = (decoder *)info;
    char text[JMSG_LENGTH_MAX];
    info->err->format_message(info, text);
    complain("%s: cannot decode the JPEG image: %s", self->name, text);
    longjmp(self->escape, 1);
}

/* After most warnings libjpeg would make up the missing pixels. These few lose none. */
static void on_message(j_common_ptr info, int level)
{
    int code = info->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        on_error(info);
}

static void on_progress(j_common_ptr info)
{
    decoder *self = (decoder *)info;
    if (self->info.input_scan_number > MAX_SCANS) {
        complain("%s: the JPEG image is past the limit of %d scans", self->name, MAX_SCANS);
        longjmp(self->escape, 1);
    }
}

static unsigned find_orientation(jpeg_saved_marker_ptr marker)
{
    for (; marker; marker = marker->next)
        if (marker->data_length >= sizeof EXIF_PREFIX &&
            memcmp(marker->data, EXIF_PREFIX, sizeof EXIF_PREFIX) == 0)
            return exif_orientation(marker->data, marker->data_length);
    return 1;
}

/* Files hold 255 for no ink, as Photoshop writes them. */
static void convert_cmyk(const uint8_t *inks, uint8_t *rgb, size_t pixels)
{
    for (size_t x = 0; x < pixels; x++, inks += 4)
        for (size_t c = 0; c < 3; c++)
            *rgb++ = (uint8_t)((inks[c] * inks[3] + 127) / 255);
}

static bool decode(decoder *self, FILE *stream, image *picture)
{
    struct jpeg_decompress_struct *info = &self->info;
    if (setjmp(self->escape))
        return false;
    jpeg_create_decompress(info);
    info->progress = &self->progress;
    jpeg_stdio_src(info, stream);
    jpeg_save_markers(info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(info, TRUE);
    unsigned orientation = find_orientation(info->marker_list);

    J_COLOR_SPACE space = info->out_color_space;
    if (space != JCS_GRAYSCALE && space != JCS_RGB && space != JCS_CMYK)
        return FAIL("%s: expected a JPEG image of 1, 3 or 4 channels, got %d", self->name,
                    info->num_components);
    if (!image_create(picture, self->name, info->image_width, info->image_height,
                      space == JCS_GRAYSCALE ? 1 : 3))
        return false;
    jpeg_start_decompress(info);
    JSAMPARRAY inks =
        info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE, info->image_width * 4, 1);
    for (size_t y = 0; y < picture->height; y++) {
        JSAMPROW row = image_pixel(picture, 0, y);
        jpeg_read_scanlines(info, space == JCS_CMYK ? inks : &row, 1);
        if (space == JCS_CMYK)
            convert_cmyk(inks[0], row, picture->width);
    }
    *picture = image_turned(*picture, orientation);
    return true;
}

bool image_read_jpeg(FILE *stream, const char *name, image *picture)
{
    decoder self = {.name = name, .progress = {.progress_monitor = on_progress}};
    self.info.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.emit_message = on_message;
    bool ok = decode(&self, stream, picture);
    jpeg_destroy_decompress(&self.info);
    return ok;
}

#endif
