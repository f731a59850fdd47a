/*
 * A made-up /sys in the workplace, with real folders and links, and two nodes that can be bound.
 * It also replaces the list of mounts.
 */
#ifndef TESTS_DOCTOR_SYSFS_TREE_H
#define TESTS_DOCTOR_SYSFS_TREE_H

#include "command/workplace.h"

int sysfs_tree_enter(void **state);

#define SYSFS_TREE_TEST(test) \
    cmocka_unit_test_setup_teardown(test, sysfs_tree_enter, workplace_leave)

/* Paths are such as "sys/block/sda". Both make the folders on the way. */
void tree_file(const char *folder, const char *name, const char *text);
void tree_link(const char *path, const char *target);

/* An NVMe drive of 1 GiB, with the number 259:`minor`. Returns its folder. */
const char *tree_drive(const char *name, int minor, int node);

/* Every place of disk.path now seems to lie on this drive. */
void tree_put_places_on(const char *name);

#endif
