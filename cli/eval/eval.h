/* The parts of `eval`. A failure ends the command, unless it is that of one sample's file. */
#ifndef QX_CLI_EVAL_H
#define QX_CLI_EVAL_H

#include "common/files.h"
#include "common/json.h"
#include "formats/npy.h"
#include "runner/scores.h"

typedef struct {
    char *path;      /* NULL for the next row of an array */
    char *label;     /* as the data set has it; NULL for a number in an array */
    size_t answer;   /* the class */
    complaint error; /* empty if the file was read */
} sample;

typedef struct {
    runner run;
    input_reader reader;
    size_t scores; /* the output that has them */
    labels names;

    /* The data set: a folder of class folders, a table of paths and labels, or a pair of arrays. */
    const char *path, *answers; /* the second is NULL but for arrays */
    npy_file rows;              /* the array of samples */
    size_t total;
    size_t ignored;          /* files of other kinds in class folders */
    bool has_arrays;         /* some samples are not images */
    bool by_name, by_number; /* some labels were matched in that way */
    bool misleading_name;    /* some label is the name of one class and the number of another */
    string order;            /* the folders, in words, if their order made them classes */

    sample *batch;  /* NULL while the samples are only counted */
    size_t waiting; /* samples in it */

    size_t seen, unreadable, top1, top5;
    size_t above, below; /* samples whose best class is one more, or one less, than their own */
    double start, model_seconds;
    staged_file *file; /* of --results, or NULL */
    json_writer json;  /* its stream is NULL for CSV */
} evaluation;

/* Calls take_sample() for each sample, in the same order each time. They are never all held. */
void dataset_visit(evaluation *self);
void take_sample(evaluation *self, const char *path, const char *label, size_t answer);

/* Fills the runner's input from the waiting samples. A file that cannot be used leaves its error in
 * the sample, and zeros in the input. */
void batch_read(evaluation *self);

void results_open(evaluation *self);

/* Counts the sample at a place in the latest batch, and writes its row. */
void results_add(evaluation *self, size_t place);

/* Commits the file of rows, and prints the totals. */
void results_close(evaluation *self);

#endif
