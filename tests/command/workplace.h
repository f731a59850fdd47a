/* An empty folder that a test and the command both work in. */
#ifndef TESTS_COMMAND_WORKPLACE_H
#define TESTS_COMMAND_WORKPLACE_H

#include "command/process.h"

/* It has the files "small.csv", with the lower bound 12, and "hard.csv", which no search ends. */
int workplace_enter(void **state);
int workplace_leave(void **state);

#define WORKPLACE_TEST(test) cmocka_unit_test_setup_teardown(test, workplace_enter, workplace_leave)

/* small.csv as --algorithm bump lays it out. */
#define SMALL_LAYOUT "id,lower,upper,size,offset\na,0,2,4,0\nb,1,3,8,4\nc,2,4,4,12\n"

/* The lower bound of hard.csv, which is a capacity that is neither met nor proved impossible. */
uint64_t hard_capacity(void);

void put_file(const char *name, const char *text);

/* NULL if there is no such file. Valid until the next call. */
const char *file_text(const char *name);

/* How many have been added to the two, hidden ones included. */
size_t new_file_count(void);

#endif
