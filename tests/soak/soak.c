/* doubles: support/faulty_disk soak/patience */
/*
 * soak TIME [SEED [PLANT]] mixes programs, pools, caches and faults, in rounds. One manager stays
 * for all of them, and each has another that passes. Between two rounds no thread of ours runs.
 * It fails on wrong bytes, an error that no fault explains, a bad scrape, a hang, or any leak.
 * Faults are injected above the engine, so the kernel sees none, nor does a store's index. PLANT
 * puts a defect in, to show that it is caught.
 */
#include "soak/soak.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"
#include "soak/patience.h"
#include "soak/scraper.h"
#include "soak/vitals.h"
#include "soak/weather.h"

enum { STAYING, PASSING };
enum { ROUNDS = 400, MOST_EXTRA_ROUNDS = 100 };

#define LEAST_ROUND_NS (100 * SPW_NS_PER_MS)
#define PROGRESS_NS (15 * SPW_NS_PER_S)

static const char *const plant_names[] = {
    "nothing", "heap-leak", "descriptor-leak", "wrong-bytes", "unexplained-error", "hang", NULL};

static const char *const tally_names[TALLIES] = {"managers",
                                                 "  of several drives",
                                                 "  with the thread engine",
                                                 "  with delayed I/O",
                                                 "programs",
                                                 "declared iterations",
                                                 "learning iterations",
                                                 "recording iterations",
                                                 "abandoned iterations",
                                                 "outputs copied and held",
                                                 "  on disk",
                                                 "pool blocks",
                                                 "caches",
                                                 "  that reopened a store",
                                                 "blocks put into caches",
                                                 "blocks that caches gave back",
                                                 "bytes that caches yielded",
                                                 "scrapes",
                                                 "bytes checked",
                                                 "bytes to and from disk"};

struct soak soak;

static struct venue venues[VENUES];
static uint64_t chance, round_ns;
static size_t round_count;
static struct vitals before, points[ROUNDS + MOST_EXTRA_ROUNDS], after;

void soak_fail(const char *format, ...)
{
    va_list arguments;

    flockfile(stderr);
    fprintf(stderr, "The soak FAILED in round %zu of seed %" PRIu64 ": ", round_count, soak.seed);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

static void open_staying(void)
{
    venue_open(&venues[STAYING], true, &chance);
}

static void close_staying(void)
{
    venue_close(&venues[STAYING]);
}

static void run_round(void)
{
    struct scraper scraper;

    venue_open(&venues[PASSING], false, &chance);
    weather_forecast(&chance);
    for (int i = 0; i < VENUES; i++)
        venue_start(&venues[i]);
    scraper_start(&scraper, venues);
    weather_run(&chance, round_ns);
    scraper_stop(&scraper);
    for (int i = 0; i < VENUES; i++)
        venue_stop(&venues[i]);
    venue_close(&venues[PASSING]);
}

static void measure_before(void)
{
    before = vitals_take();
}

static void measure_between(void)
{
    points[round_count - 1] = vitals_take();
}

static void measure_after(void)
{
    after = vitals_check_return(&before);
}

static void *direct(void *task)
{
    const char *_Atomic call;

    patience = (struct patience){.call = &call};
    (*(void (**)(void))task)();
    patience.call = NULL;
    return NULL;
}

/* On a thread of its own, so that this one sees a hang, and the allocator's cache ends with it. */
static void watch(void (*task)(void))
{
    uint64_t limit_ns = round_ns + (soak.plant == PLANT_HANG ? LEAST_ROUND_NS : PATIENCE_NS);
    struct timespec deadline;
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, direct, &task), 0);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (time_t)spw_divide_up(limit_ns, SPW_NS_PER_S);
    if (!pthread_timedjoin_np(thread, NULL, &deadline))
        return;
    for (int i = 0; i < VENUES; i++)
        for (const struct hand *hand = venues[i].hands; hand < venues[i].hands + HANDS; hand++) {
            const char *call = hand->call;

            if (call)
                fprintf(stderr, "A %s thread of the %s manager is in %s()\n", hand->trade->name,
                        venues[i].name, call);
        }
    soak_fail("it hangs");
}

static void show_progress(uint64_t elapsed_ns, const struct vitals *vitals)
{
    uint64_t hits = 0;

    for (enum fault fault = 0; fault < FAULTS; fault++)
        hits += weather_hits(fault);
    fprintf(stderr, "%4" PRIu64 " s, round %zu: %s checked, %" PRIu64 " faults hit; ",
            elapsed_ns / SPW_NS_PER_S, round_count, SPW_SIZE(soak.tallies[TALLY_CHECKED_BYTES]),
            hits);
    vitals_print(stderr, vitals);
}

/* It goes on past its time until every fault has been hit. True if it was long enough for a trend.
 */
static bool run_rounds(uint64_t duration_ns)
{
    uint64_t start_ns = spw_now_ns(), elapsed_ns = 0, shown_ns = 0;

    while (round_count < SPW_COUNT(points) &&
           (elapsed_ns < duration_ns || (!soak.plant && !weather_has_hit_all()))) {
        round_count++;
        watch(run_round);
        watch(measure_between);
        elapsed_ns = spw_now_ns() - start_ns;
        if (elapsed_ns - shown_ns >= PROGRESS_NS) {
            show_progress(elapsed_ns, &points[round_count - 1]);
            shown_ns = elapsed_ns;
        }
    }
    return vitals_check_trend(points, round_count);
}

static void print_tallies(void)
{
    printf("%14zu rounds\n", round_count);
    for (int i = 0; i < TALLIES; i++)
        printf("%14lu %s\n", soak.tallies[i], tally_names[i]);
    puts("Faults that took effect:");
    for (enum fault fault = 0; fault < FAULTS; fault++)
        printf("%14" PRIu64 " %s\n", weather_hits(fault), fault_names[fault]);
}

static bool read_arguments(int argc, char **argv, uint64_t *duration_ns)
{
    int plant = argc > 3 ? spw_find_word(argv[3], plant_names) : PLANT_NOTHING;
    char *end = "";

    soak.seed = argc > 2 ? strtoull(argv[2], &end, 10) : spw_mix(spw_now_ns()) % 1000000000;
    soak.plant = (enum plant)plant;
    return argc > 1 && argc < 5 && !spw_parse_duration(argv[1], duration_ns) &&
           *duration_ns != SPW_FOREVER && !*end && plant >= 0;
}

int main(int argc, char **argv)
{
    uint64_t duration_ns;

    if (!read_arguments(argc, argv, &duration_ns)) {
        fprintf(stderr,
                "Usage: soak TIME [SEED [PLANT]]\nTIME is such as 90s or 10m, SEED a number, and "
                "PLANT %s.\n",
                SPW_LIST(plant_names));
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("Soaking for %s with seed %" PRIu64 "\n", argv[1], soak.seed);
    vitals_prepare();
    chance = soak.seed;

    /* The C library and the allocator set things up on first use, so a short round goes first. */
    watch(open_staying);
    watch(run_round);
    watch(close_staying);
    watch(measure_before);

    round_ns = spw_max(duration_ns / ROUNDS, LEAST_ROUND_NS);
    watch(open_staying);
    bool has_trend = run_rounds(duration_ns);
    watch(close_staying);
    print_tallies();

    watch(measure_after);
    printf("Before: ");
    vitals_print(stdout, &before);
    printf("After:  ");
    vitals_print(stdout, &after);
    if (!weather_has_hit_all())
        soak_fail("some fault never took effect");
    printf("No mismatch, no unexplained error, no hang and no growth%s.\n",
           has_trend ? "" : " (too short to judge the manager that stays)");
    return 0;
}
