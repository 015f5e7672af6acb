/* The parts of `eval`. A failure ends the command, unless it is that of one sample's file. */
#ifndef QX_CLI_EVAL_H
#define QX_CLI_EVAL_H

#include "common/json.h"
#include "common/staging.h"
#include "runner/scores.h"

typedef struct {
    char *path;    /* NULL for the next row of an array */
    char *label;   /* as the data set has it; NULL for a number in an array */
    size_t answer; /* the class */
    size_t clipped;
    complaint error; /* empty if the file was read */
} sample;

/* Labelled samples: a folder of class folders, a table of paths and labels, or a pair of arrays.
 * They are visited one by one, and never all held. */
typedef struct {
    const char *path; /* a folder, a table, or with `answers` an array of samples */
    const char *answers;
    size_t rows; /* of the array of samples */
    labels names;

    /* Called for each sample, whose texts last only for the call. */
    void (*visit)(void *user, const char *path, const char *label, size_t answer);
    void *user;

    /* What the latest visit found. */
    size_t ignored;          /* files of other kinds in class folders */
    bool by_name, by_number; /* some labels were matched in that way */
    bool misleading_name;    /* some label is the name of one class and the number of another */
    string order;            /* the folders, if their order made them classes */
} dataset;

/* Visits every sample, in the same order each time. */
void dataset_visit(dataset *self);

/* How the labels became classes, in words. */
string dataset_matching(const dataset *self);

/* Fills the first `count` samples of the runner's one input from their files, on several threads.
 * A file that cannot be used leaves its error in the sample, and zeros in the input. */
void batch_read(const runner *run, const recipe *how, sample *samples, size_t count);

/* The counts so far, and the file with a row for each sample. Starts zeroed but for three. */
typedef struct {
    const runner *run;
    const dataset *set;
    size_t scores; /* the output that has them */

    size_t seen, unreadable, top1, top5;
    size_t above, below; /* samples whose best class is one more, or one less, than their own */
    double seconds, model_seconds;
    treatment done;

    staged_file *file; /* NULL without --results */
    json_writer json;  /* its stream is NULL for CSV */
} results;

void results_open(results *self);

/* Counts a sample, which had the given place in the latest run, and writes its row. */
void results_add(results *self, const sample *each, size_t place);

/* Commits the file, and prints the totals. */
void results_close(results *self);

#endif
