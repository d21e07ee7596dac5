/* farm-model-runner: runs models with a library that has TFLite's C API. See PROTOCOL.md. */
#define _POSIX_C_SOURCE 200809L

#include <stdlib.h>
#include <time.h>

#include "delegates.h"
#include "messages.h"
#include "observer.h"
#include "tensors.h"
#include "tflite.h"

enum { WORDS_PER_TRIAL = 4, WRONG_USAGE = 2, SECOND = 1000000000, SEQUENCE_SECONDS = 2 };
enum { MILLISECOND = 1000000, NO_BUDGET = -1 };

/* The argument RUNS: a number, and any settings after it. */
typedef struct {
    int timed;
    int sequence;
    int least;
    int later;
    int budget; /* In milliseconds, or NO_BUDGET. */
} Runs;

typedef struct {
    const char *model_path;
    const char *inputs_path;
    const char *outputs_path;
    Runs runs;

    Model *model;
    Interpreter *lender; /* It never runs. See observer.h. */
    Observer lent;
    Plugin plugin;
    Interpreter *interpreter;
    Observer observer;
} Trial;

static Options *new_options(Observer *observer) {
    Options *options = TfLite.InterpreterOptionsCreate();
    TfLite.InterpreterOptionsSetErrorReporter(options, report, NULL);
    /* So that neither rounding nor latency depends on the number of cores. */
    TfLite.InterpreterOptionsSetNumThreads(options, 1);
    /* First, since old versions take no delegate after one that makes the graph immutable. */
    attach_observer(observer, options);
    return options;
}

static bool load(Trial *trial) {
    enter_stage("load");
    if (access(trial->model_path, R_OK)) give_up(trial->model_path);
    trial->model = TfLite.ModelCreateFromFile(trial->model_path);
    if (!trial->model) return refused();
    Options *options = new_options(&trial->lent);
    trial->lender = TfLite.InterpreterCreate(trial->model, options);
    TfLite.InterpreterOptionsDelete(options);
    return trial->lender || refused();
}

static void add_indices(const IntArray *tensors) {
    for (int index = 0; index < tensors->size; index++) add_words(" %d", tensors->data[index]);
}

static void send_partitions(const Observer *observer) {
    const Node *node;
    for (int step = 0; (node = next_partition(observer, &step));) {
        begin_message("partition");
        add_indices(node->inputs);
        add_words(" :");
        add_indices(node->outputs);
        end_message();
    }
}

/* TFLite reports every refusal but this one, of which 2.9 and later say nothing. */
static bool refused_to_delegate(const Delegate *delegate) {
    if (complaint_count || !delegate || delegate->flags & ALLOW_DYNAMIC_TENSORS) return refused();
    return failed("the delegate only supports static-sized tensors, and the model has "
                  "dynamic-sized ones");
}

static bool prepare(Trial *trial) {
    enter_stage("prepare");
    Options *options = new_options(&trial->observer);
    TfLite.InterpreterOptionsSetOpResolver(options, find_builtin, find_custom, &trial->lent);
    if (trial->plugin.delegate)
        TfLite.InterpreterOptionsAddDelegate(options, trial->plugin.delegate);
    trial->interpreter = TfLite.InterpreterCreate(trial->model, options);
    TfLite.InterpreterOptionsDelete(options);

    if (!trial->interpreter) return refused_to_delegate(trial->plugin.delegate);
    if (TfLite.InterpreterAllocateTensors(trial->interpreter) != TFLITE_OK) return refused();
    send_partitions(&trial->observer);
    return true;
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (long long)now.tv_sec * SECOND + now.tv_nsec;
}

/* `first` and `total` are the nanoseconds that the first invocation took, and all so far. */
static bool wants_another(const Runs *runs, int made, long long first, long long total) {
    if (made < runs->sequence)
        return made < runs->least || (total - first) / SECOND < SEQUENCE_SECONDS;
    return runs->budget == NO_BUDGET && made < runs->timed && total < SECOND;
}

static bool fill_inputs(const Trial *trial, int made) {
    int later = made < trial->runs.later ? made : trial->runs.later;
    if (!later) return fill_first_inputs(trial->interpreter, trial->inputs_path);
    return fill_later_inputs(trial->interpreter, trial->inputs_path, later - 1);
}

/* Gives the nanoseconds that it took, or -1 if it failed. */
static long long invoke_once(const Trial *trial) {
    long long start = nanoseconds();
    if (TfLite.InterpreterInvoke(trial->interpreter) != TFLITE_OK) return -1;
    return nanoseconds() - start;
}

static void send_number(const char *kind, long long number) {
    begin_message(kind);
    add_words(" %lld", number);
    end_message();
}

static void send_peak_memory(void) {
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return;
    char line[256];
    long long kibibytes;
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %lld", &kibibytes) == 1) send_number("memory", kibibytes);
    fclose(status);
}

/* The times are held back, since carrying a message is work for the device. */
static bool repeat(const Trial *trial, int made) {
    int most = trial->runs.timed > made ? trial->runs.timed - made : 0, count = 0;
    long long times[most + 1], taken = 0;
    long long end = nanoseconds() + (long long)trial->runs.budget * MILLISECOND;
    while (count < most && (!count || nanoseconds() + taken <= end)) {
        if (!fill_inputs(trial, made + count)) return false;
        if ((taken = invoke_once(trial)) < 0) break;
        times[count++] = taken;
    }
    for (int index = 0; index < count; index++) send_number("time", times[index]);
    if (taken < 0) return refused();
    send_peak_memory();
    return true;
}

static bool invoke(Trial *trial) {
    long long first = 0, total = 0;
    int made = 0;
    for (; wants_another(&trial->runs, made, first, total); made++) {
        enter_stage("invoke");
        /* Even the same ones again, since TFLite may reuse an input's memory. */
        if (!fill_inputs(trial, made)) return false;
        long long taken = invoke_once(trial);
        if (taken < 0) return refused();
        if (!made) first = taken;
        total += taken;
        send_number("time", taken);
        if (made >= trial->runs.sequence) continue;
        if (!save_outputs(trial->interpreter, trial->outputs_path, made > 0)) return false;
    }
    return trial->runs.budget == NO_BUDGET || repeat(trial, made);
}

static void close_trial(Trial *trial) {
    enter_stage("close");
    if (trial->interpreter) TfLite.InterpreterDelete(trial->interpreter);
    if (trial->plugin.delegate) trial->plugin.destroy(trial->plugin.delegate);
    if (trial->lender) TfLite.InterpreterDelete(trial->lender);
    if (trial->model) TfLite.ModelDelete(trial->model);
    free(trial->plugin.settings);
    free(trial->observer.kernels);
    free(trial->lent.kernels);
    send_message("done", NULL);
}

/* `key` is written as in the word, such as ",least=". */
static int setting(const char *word, const char *key, int otherwise) {
    const char *found = strstr(word, key);
    return found ? atoi(found + strlen(key)) : otherwise;
}

static Runs read_runs(const char *word) {
    if (strchr(word, ',')) send_message("knows", "sequence least later budget");
    return (Runs){.timed = atoi(word),
                  .sequence = setting(word, ",sequence=", 1),
                  .least = setting(word, ",least=", 1),
                  .later = setting(word, ",later=", 0),
                  .budget = setting(word, ",budget=", NO_BUDGET)};
}

static void run_trial(char **words, const Request *request) {
    Trial trial = {.model_path = words[0],
                   .inputs_path = words[1],
                   .outputs_path = words[2],
                   .runs = read_runs(words[3])};
    if (load(&trial) && create_delegate(&trial.plugin, request) && prepare(&trial)) invoke(&trial);
    close_trial(&trial);
}

static int usage(void) {
    fputs("usage: farm-model-runner LIBRARY MARK"
          " [DELEGATE COUNT [KEY VALUE]... [MODEL INPUTS OUTPUTS RUNS]...]\n",
          stderr);
    return WRONG_USAGE;
}

/* `words` are the arguments from DELEGATE on. */
static int run_trials(char **words, int count) {
    int options = count >= 2 ? atoi(words[1]) : -1;
    if (options < 0 || options > (count - 2) / 2) return usage();
    int first = 2 + 2 * options;
    if ((count - first) % WORDS_PER_TRIAL) return usage();

    char *keys[options + 1], *values[options + 1];
    for (int index = 0; index < options; index++) {
        keys[index] = words[2 + 2 * index];
        values[index] = words[3 + 2 * index];
    }
    Request request = {words[0], keys, values, (size_t)options};
    for (int at = first; at < count; at += WORDS_PER_TRIAL) run_trial(words + at, &request);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc < 3) return usage();
    open_messages(argv[2]);
    const char *trouble = load_tflite(argv[1]);
    if (trouble) {
        fprintf(stderr, "cannot load TFLite: %s\n", trouble);
        return EXIT_FAILURE;
    }
    send_message("version", TfLite.Version());
    return argc > 3 ? run_trials(argv + 3, argc - 3) : EXIT_SUCCESS;
}
