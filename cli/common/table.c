#include "table.h"

string table_text(const table *self, size_t row, size_t which)
{
    const column *kind = &self->columns[which];
    cell value = table_row(self, row)[which];
    if (kind->is_shape)
        return value.shape ? dims_text(value.shape->dims, value.shape->rank, 0) : format("-");
    if (!kind->digits)
        return format("%s", value.text ? value.text : "-");
    bool hidden = isnan(value.number) || (kind->hides_zero && value.number == 0);
    return hidden ? format("-") : format(kind->digits, value.number);
}

void table_print(const table *self)
{
    for (size_t line = 0; line <= self->rows; line++) {
        for (size_t i = 0; i < self->width; i++) {
            const column *kind = &self->columns[i];
            if (!kind->width)
                continue;
            string text = line ? table_text(self, line - 1, i) : format("%s", kind->heading);
            print_name(i ? "  " : "", format("%*s", kind->width, text.text).text, "");
        }
        putchar('\n');
    }
}

void table_write_object(const table *self, const cell *row, json_writer *json)
{
    json_write(json, "{");
    for (size_t i = 0; i < self->width; i++) {
        const column *kind = &self->columns[i];
        if (!kind->key)
            continue;
        json_write(json, "%s:", kind->key);
        if (kind->is_shape)
            json_write_shape(json, row[i].shape);
        else if (kind->digits)
            json_write(json, "%g", row[i].number);
        else
            json_write(json, "%s", row[i].text);
    }
    json_write(json, "}");
}

void table_write_list(const table *self, json_writer *json)
{
    json_write(json, "[");
    for (size_t row = 0; row < self->rows; row++)
        table_write_object(self, table_row(self, row), json);
    json_write(json, "]");
}
