#include "results.h"

#include "common/path.h"
#include "formats/csv.h"

bool results_open(results *self, const char *path)
{
    if (!path)
        return true;
    self->json = has_extension(path, "json");
    self->file = staging_open(path);

    /* Without a byte-order mark, Excel does not read UTF-8. */
    const char *heading =
        "\xef\xbb\xbfindex,path,label,class,predicted_label,predicted_class,score,"
        "top1,top5,error\n";
    if (self->file)
        fputs(self->json ? "[" : heading, staging_stream(self->file));
    return self->file;
}

typedef struct {
    size_t index;
    const slot *sample;
    const char *label, *predicted_label, *error;
    const ranked *best; /* NULL if there is none */
    bool top1, top5;
} row;

static void write_csv(FILE *stream, const row *each)
{
    fprintf(stream, "%zu,", each->index);
    csv_write_text(stream, each->sample->path);
    putc(',', stream);
    csv_write_text(stream, each->label);
    fprintf(stream, ",%zu,", each->sample->answer);
    csv_write_text(stream, each->predicted_label);
    if (each->best)
        fprintf(stream, ",%zu,%.9g,", each->best->index, each->best->score);
    else
        fputs(",,,", stream);
    if (each->error)
        fputs(",,", stream);
    else
        fprintf(stream, "%d,%d,", each->top1, each->top5);
    csv_write_text(stream, each->error);
    putc('\n', stream);
}

static void write_json(FILE *stream, const row *each)
{
    fprintf(stream, "%s\n{\"index\": %zu, \"path\": ", each->index ? "," : "", each->index);
    print_json_string(stream, each->sample->path);
    fputs(", \"label\": ", stream);
    print_json_string(stream, each->label);
    fprintf(stream, ", \"class\": %zu, \"predicted_label\": ", each->sample->answer);
    print_json_string(stream, each->predicted_label);
    if (each->best) {
        fprintf(stream, ", \"predicted_class\": %zu, \"score\": ", each->best->index);
        print_json_number(stream, each->best->score);
    } else {
        fputs(", \"predicted_class\": null, \"score\": null", stream);
    }
    fprintf(stream, ", \"top1\": %s, \"top5\": %s, \"error\": ",
            each->error ? "null" : json_bool(each->top1),
            each->error ? "null" : json_bool(each->top5));
    print_json_string(stream, each->error);
    putc('}', stream);
}

bool results_add(results *self, const slot *each, const ranked *best, size_t found,
                 const labels *names)
{
    row made = {.index = self->seen++,
                .sample = each,
                .label = labels_name(names, each->answer) ? labels_name(names, each->answer)
                                                          : each->label,
                .predicted_label = found ? labels_name(names, best->index) : NULL,
                .error = each->error.text[0] ? each->error.text : NULL,
                .best = found ? best : NULL,
                .top1 = found && best->index == each->answer};
    for (size_t i = 0; i < found; i++)
        made.top5 |= best[i].index == each->answer;
    self->unreadable += made.error != NULL;
    self->top1 += made.top1;
    self->top5 += made.top5;
    self->clipped += each->clipped;
    if (!self->file)
        return true;
    (self->json ? write_json : write_csv)(staging_stream(self->file), &made);
    return staging_check(self->file);
}

bool results_close(results *self)
{
    if (self->file && self->json)
        fputs("\n]\n", staging_stream(self->file));
    return staging_commit();
}

void results_print_text(const results *self, const runner *run)
{
    size_t samples = self->seen - self->unreadable, threads = qx_context_threads(run->context);
    double count = (double)samples;
    printf("samples   %zu", samples);
    if (self->unreadable)
        printf(", without %zu that could not be read", self->unreadable);
    if (self->ignored)
        printf("\nignored   %zu file%s of other kinds", self->ignored, plural(self->ignored));
    if (self->steps[0])
        printf("\ninput     %s", self->steps);
    printf("\ntop-1     %.2f%% (%zu)\n", 100 * (double)self->top1 / count, self->top1);
    printf("top-5     %.2f%% (%zu)\n", 100 * (double)self->top5 / count, self->top5);
    printf("rate      %.1f samples/s; the model alone, %.1f\n", count / self->seconds,
           count / self->model_seconds);
    printf("back end  %s, %zu thread%s, batch %zu\n", qx_context_backend(run->context)->name,
           threads, plural(threads), run->samples);
}

void results_print_json(const results *self, const runner *run)
{
    size_t samples = self->seen - self->unreadable;
    double count = (double)samples;
    printf(
        "{\"samples\": %zu, \"unreadable\": %zu, \"ignored\": %zu, \"top1\": %.9g, \"top5\": %.9g",
        samples, self->unreadable, self->ignored, (double)self->top1 / count,
        (double)self->top5 / count);
    fputs(", \"samples_per_second\": ", stdout);
    print_json_number(stdout, count / self->seconds);
    fputs(", \"model_samples_per_second\": ", stdout);
    print_json_number(stdout, count / self->model_seconds);
    fputs(", \"preprocessing\": ", stdout);
    print_json_string(stdout, self->steps[0] ? self->steps : NULL);
    printf(", \"backend\": \"%s\", \"threads\": %zu, \"batch\": %zu}\n",
           qx_context_backend(run->context)->name, qx_context_threads(run->context), run->samples);
}
