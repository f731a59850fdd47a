/*
 * Keeper(destroy, *needs) calls destroy() when its last reference goes, and only then lets go of
 * its needs. The cycle collector cannot see into it, so that order holds within garbage cycles too.
 */
#include "native.h"

struct keeper {
    PyObject base;
    PyObject *arguments;
    unsigned era;
};

static unsigned current_era;

PyObject *disown_keepers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    current_era++;
    Py_RETURN_NONE;
}

static PyObject *keeper_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    if (!PyTuple_GetItem(arguments, 0))
        return NULL;

    struct keeper *keeper = (struct keeper *)PyType_GenericAlloc(type, 0);
    if (keeper) {
        keeper->arguments = Py_NewRef(arguments);
        keeper->era = current_era;
    }
    return (PyObject *)keeper;
}

/* What was not destroyed may still use its needs, so those are then kept for good. */
static void destroy(PyObject *arguments)
{
    PyObject *type, *value, *traceback;

    PyErr_Fetch(&type, &value, &traceback);
    PyObject *result = PyObject_CallNoArgs(PyTuple_GetItem(arguments, 0));
    if (result) {
        Py_DECREF(result);
        Py_DECREF(arguments);
    } else {
        PyErr_WriteUnraisable(NULL);
    }
    PyErr_Restore(type, value, traceback);
}

static void keeper_dealloc(PyObject *self)
{
    struct keeper *keeper = (struct keeper *)self;

    if (keeper->era == current_era)
        destroy(keeper->arguments);
    free_object(self);
}

static PyType_Slot slots[] = {{Py_tp_new, keeper_new}, {Py_tp_dealloc, keeper_dealloc}, {0}};

PyType_Spec keeper_spec = {"spillway._native.Keeper", sizeof(struct keeper), 0, Py_TPFLAGS_DEFAULT,
                           slots};
