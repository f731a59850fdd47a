/*
 * What ctypes cannot do: export and import memory, destroy objects in a fixed order, and take log
 * messages on any thread. It uses the stable ABI from Python 3.11 on, and does not link Spillway.
 */
#ifndef SPILLWAY_NATIVE_H
#define SPILLWAY_NATIVE_H

#include <patchlevel.h>
#if PY_VERSION_HEX >= 0x030B0000
#define Py_LIMITED_API 0x030B0000
#endif
#include <Python.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_DIMENSIONS 16

/* A dense array in someone else's memory. The cycle collector does not see its owner. */
struct memory {
    PyObject base;
    PyObject *owner;
    Py_buffer borrowed; /* if its `obj` is set */
    unsigned long long address;
    Py_ssize_t size_bytes;
    bool readonly;
    int gpu; /* -1 on the host */
    pid_t process;
    unsigned char type_code; /* DLPack's */
    Py_ssize_t item_bytes;
    char format[4]; /* the buffer protocol's */
    int dimension_count;
    Py_ssize_t shape[MAX_DIMENSIONS], strides_bytes[MAX_DIMENSIONS];
};

extern PyType_Spec keeper_spec, memory_spec;

PyObject *disown_keepers(PyObject *module, PyObject *unused);

/* Raises BufferError in a forked child, which does not have the memory. */
bool memory_is_ours(const struct memory *memory);

PyObject *dlpack_export(PyObject *memory, PyObject *versioned);

/* Fills in where the capsule's tensor is, and leaves the capsule to its own destructor. */
bool dlpack_import(struct memory *memory, PyObject *capsule);

void free_object(PyObject *object);
bool refuse_scattered(void);

#endif
