#include "command/workplace.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HARD_BUFFERS = 3000, HARD_TIMES = 400 };

static char folder[PATH_MAX], *contents;
static int previous_folder;
static uint64_t hard_bound;

/*
 * Random buffers of many sizes, and one more at each time that fills it up to the same peak. To
 * meet that, a layout could not waste a byte anywhere.
 */
static void put_hard_problem(void)
{
    uint64_t live_bytes[HARD_TIMES] = {0}, seed = 1;
    FILE *file = fopen("hard.csv", "w");

    fputs("id,lower,upper,size\n", file);
    for (int i = 0; i < HARD_BUFFERS; i++) {
        int lower = (int)random_below(&seed, HARD_TIMES - 40);
        int upper = lower + 2 + (int)random_below(&seed, 38);
        int size = 1 + (int)random_below(&seed, 1000000);

        fprintf(file, "b%d,%d,%d,%d\n", i, lower, upper, size);
        for (int time = lower; time < upper; time++)
            hard_bound = spw_max(hard_bound, live_bytes[time] += size);
    }
    for (int time = 0; time < HARD_TIMES; time++)
        fprintf(file, "t%d,%d,%d,%d\n", time, time, time + 1, (int)(hard_bound - live_bytes[time]));
    fclose(file);
}

uint64_t hard_capacity(void)
{
    return hard_bound;
}

int workplace_enter(void **state)
{
    previous_folder = open(".", O_PATH | O_CLOEXEC);
    snprintf(folder, sizeof folder, "%s/spillway-test-XXXXXX", test_directory());
    if (!mkdtemp(folder) || chdir(folder))
        return -1;
    put_file("small.csv", "id,lower,upper,size\na,0,2,4\nb,1,3,8\nc,2,4,4\n");
    put_hard_problem();
    return 0;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place)
{
    return remove(path);
}

int workplace_leave(void **state)
{
    free(contents);
    contents = NULL;
    if (fchdir(previous_folder) || close(previous_folder))
        return -1;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *name, const char *text)
{
    FILE *file = fopen(name, "w");

    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

const char *file_text(const char *name)
{
    FILE *file = fopen(name, "r");
    size_t room_bytes = 0;

    free(contents);
    contents = NULL;
    if (!file)
        return NULL;
    ssize_t length = getdelim(&contents, &room_bytes, '\0', file);
    fclose(file);
    return length < 0 ? "" : contents;
}

size_t new_file_count(void)
{
    DIR *entries = opendir(".");
    size_t count = 0;

    while (entries && readdir(entries))
        count++;
    if (entries)
        closedir(entries);
    return count - SPW_COUNT(((const char *[]){".", "..", "small.csv", "hard.csv"}));
}
