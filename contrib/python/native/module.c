/* The module, and its queue of log messages. */
#include "native.h"

#include <stdatomic.h>

#include "spillway.h"

/* The library logs under its locks and on I/O threads, where no Python code may run. */
struct message {
    struct message *earlier;
    char text[];
};

static struct message *_Atomic latest;

static void queue_message(void *Py_UNUSED(context), const char *text)
{
    size_t size_bytes = strlen(text) + 1;
    struct message *message = malloc(sizeof *message + size_bytes);
    if (!message)
        return;

    memcpy(message->text, text, size_bytes);
    message->earlier = latest;
    while (!atomic_compare_exchange_weak(&latest, &message->earlier, message))
        continue;
}

static PyObject *take_messages(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    PyObject *texts = PyList_New(0);

    for (struct message *message = atomic_exchange(&latest, NULL), *earlier; message;
         message = earlier) {
        PyObject *text = texts ? PyUnicode_DecodeFSDefault(message->text) : NULL;

        if (!text || PyList_Insert(texts, 0, text))
            Py_CLEAR(texts);
        Py_XDECREF(text);
        earlier = message->earlier;
        free(message);
    }
    return texts;
}

void free_object(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);

    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

/* Takes over the reference. */
static int add(PyObject *module, const char *name, PyObject *value)
{
    int status = PyModule_AddObjectRef(module, name, value);

    Py_XDECREF(value);
    return status;
}

static PyMethodDef functions[] = {
    {"disown_keepers", disown_keepers, METH_NOARGS, NULL},
    {"take_messages", take_messages, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "spillway._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);

    if (module && (add(module, "Keeper", PyType_FromSpec(&keeper_spec)) ||
                   add(module, "Memory", PyType_FromSpec(&memory_spec)) ||
                   add(module, "VERSION", PyUnicode_FromString(SPW_VERSION)) ||
                   add(module, "QUEUE_MESSAGE", PyLong_FromVoidPtr((void *)queue_message))))
        Py_CLEAR(module);
    return module;
}
