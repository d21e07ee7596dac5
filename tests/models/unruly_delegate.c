/* An external delegate that takes no operator, and misbehaves as its option `act` says.
 * Most acts wait for a graph of five tensors, so that a test can choose the trial. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    void *data;
    int (*prepare)(size_t *, void *);
    void *later_fields[16];
} Delegate;

static char act[64];
static int chosen, spoilt;

static int acts(const char *name) { return !strcmp(act, name); }

static void imitate(void) {
    FILE *arguments = fopen("/proc/self/cmdline", "r");
    char *word = NULL;
    size_t room = 0;
    while (getdelim(&word, &room, 0, arguments) > 0) printf("%s error made up\n", word);
    printf("@0123456789abcdef01234567 done\ndone\n\xff@");
}

/* A context begins with its number of tensors. */
static int prepare(size_t *tensors, void *delegate) {
    if (spoilt) abort();
    if (acts("probe-and-refuse")) return 1;
    printf("saw %zu tensors;", *tensors);
    if (!(chosen = *tensors == 5)) return 0;
    if (acts("crash")) raise(SIGSEGV);
    if (acts("exit")) exit(0);
    if (acts("imitate")) imitate();
    if (acts("redirect")) freopen("/dev/null", "w", stdout);
    if (acts("litter")) fclose(fopen("kernels.cache", "w"));
    if (acts("flood"))
        for (int line = 0; line < 100000; line++) puts("the same line again");
    while (acts("hang")) puts("still here"), usleep(50000);
    spoilt = acts("spoil");
    if (!acts("refuse") && !acts("refuse-and-crash")) return 0;
    fputs("\nno kernel for this\n", stderr);
    return 1;
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                        void (*report)(const char *)) {
    static Delegate delegate = {.prepare = prepare};
    for (size_t index = 0; index < count; index++) {
        if (!strcmp(keys[index], "act")) snprintf(act, sizeof act, "%s", values[index]);
        else printf("%s=%s\n", keys[index], values[index]);
    }
    if (acts("greet")) printf("%s %s\n", getenv("GREETING"), getenv("LD_LIBRARY_PATH"));
    if (acts("probe-and-refuse")) puts("libextra.so: cannot open shared object file");
    if (!acts("decline")) return &delegate;
    report("Unknown option: \xff");
    return NULL;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {
    if (!delegate || (chosen && (acts("crash-at-close") || acts("refuse-and-crash")))) abort();
}
