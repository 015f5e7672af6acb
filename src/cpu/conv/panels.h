/* A convolution's packed weights and output stages, and the three ways in which weights are held.
 *
 *                       what a model holds              what a task does before it reads a panel
 *   QX_HELD_PACKED      the panels                      nothing
 *   QX_HELD_NIBBLES     the panels, at 4 bits a weight  expands it into the thread's scratch
 *   QX_HELD_IN_PLACE    only its own weights            packs it into the thread's scratch
 *
 * Weights that are not constant are packed, in one of the first two ways, at each run. */
#ifndef QX_CPU_CONV_PANELS_H
#define QX_CPU_CONV_PANELS_H

#include "cpu/conv/method.h"
#include "primitives/pack.h"

typedef enum { QX_HELD_PACKED, QX_HELD_NIBBLES, QX_HELD_IN_PLACE } qx_holding;

/* How the output channels are cut into panels. */
typedef struct {
    qx_panel_placement placement;
    size_t group_channels, group_panels;
    size_t count; /* in all the groups */
} qx_panel_cut;

/* All that packing may know. It is the key in the store, so nothing in it depends on a shape. */
typedef struct {
    const qx_panel_format *format;
    qx_holding holding;
    qx_panel_cut cut;
    qx_weights weights;      /* with no data, bias or columns */
    bool int4;               /* in the source, whose strides then count nibbles */
    size_t sets, set_stride; /* there are several if each sample has its own weights */
    size_t panel_bytes;      /* as a kernel reads it */
    size_t stored_bytes;     /* as it is held */
} qx_panel_layout;

/* The output channels of one panel. */
typedef struct {
    size_t group, first, cols;
} qx_panel_place;

static inline qx_panel_place qx_place_panel(const qx_panel_cut *cut, size_t index)
{
    size_t channels = cut->group_channels, group = 0;
    switch (cut->placement) {
    case QX_PANELS_BY_GROUP:
    case QX_PANELS_DEPTHWISE:
        break;
    case QX_PANELS_OVERLAPPING:
        return (qx_panel_place){.first = qx_min(index * QX_PANEL_COLS, channels - QX_PANEL_COLS),
                                .cols = QX_PANEL_COLS};
    case QX_PANELS_CYCLIC:
        return (qx_panel_place){.first = index * QX_COLUMN_BYTES % channels,
                                .cols = QX_COLUMN_BYTES};
    }
    if (index >= cut->group_panels) /* which spares most convolutions a division */
        group = index / cut->group_panels;
    size_t within = (index - group * cut->group_panels) * QX_PANEL_COLS;
    return (qx_panel_place){.group = group,
                            .first = group * channels + within,
                            .cols = qx_min(QX_PANEL_COLS, channels - within)};
}

/* Cyclic panels cover this many pixels of an output row. */
size_t qx_longest_period(size_t channels);

/* Whether a format's taps are the rows of a convolution's window. */
bool qx_joins_rows(const qx_panel_format *format, const qx_conv *conv);

/* Fills in a layout that is all zero bytes. Weights are held in place only if `in_place` asks for
 * that, and their format allows it. */
void qx_lay_out_panels(qx_panel_layout *layout, const qx_panel_format *format, const qx_conv *conv,
                       bool in_place);

/* Gets the panels and stages of a step that is planned, from the store if they are there, and adds
 * to its scratch what its tasks need to read them. */
qx_status qx_pack_conv(qx_conv_step *step, qx_constants *constants, qx_message *why);

#endif
