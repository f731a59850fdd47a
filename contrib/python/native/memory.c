/* Memory: takes in a buffer or a DLPack capsule, or wraps an address, and exports either. */
#include "native.h"

#include <structmember.h>

bool memory_is_ours(const struct memory *memory)
{
    if (memory->process == getpid())
        return true;
    PyErr_SetString(PyExc_BufferError, "the view was made before a fork; a child has no access");
    return false;
}

bool refuse_scattered(void)
{
    PyErr_SetString(PyExc_BufferError, "the buffer is not contiguous in row-major order; make it "
                                       "so, as with numpy.ascontiguousarray() or .contiguous()");
    return false;
}

/* Field names stand between colons. */
static bool holds_objects(const char *format)
{
    bool in_name = false;

    for (; format && *format; format++) {
        in_name ^= *format == ':';
        if (*format == 'O' && !in_name)
            return true;
    }
    return false;
}

static bool import_buffer(struct memory *memory, PyObject *source)
{
    Py_buffer *buffer = &memory->borrowed;

    if (PyObject_GetBuffer(source, buffer, PyBUF_FULL_RO)) {
        /* Types such as bfloat16 have no format. */
        PyErr_Clear();
        if (PyObject_GetBuffer(source, buffer, PyBUF_INDIRECT))
            return false;
    }
    if (holds_objects(buffer->format)) {
        PyErr_SetString(PyExc_BufferError, "the buffer holds Python objects, not plain data");
        return false;
    }
    memory->address = (uintptr_t)buffer->buf;
    memory->size_bytes = buffer->len;
    memory->readonly = buffer->readonly;
    return PyBuffer_IsContiguous(buffer, 'C') || refuse_scattered();
}

static struct memory *allocate(PyTypeObject *type, PyObject *owner)
{
    struct memory *memory = (struct memory *)PyType_GenericAlloc(type, 0);

    if (memory) {
        memory->owner = Py_NewRef(owner);
        memory->gpu = -1;
        memory->process = getpid();
    }
    return memory;
}

static PyObject *memory_borrow(PyObject *type, PyObject *source)
{
    struct memory *memory = allocate((PyTypeObject *)type, source);
    if (!memory)
        return NULL;

    if (!(PyCapsule_CheckExact(source) ? dlpack_import : import_buffer)(memory, source)) {
        Py_DECREF(memory);
        return NULL;
    }
    memory->type_code = 1;
    memory->format[0] = 'B';
    memory->item_bytes = memory->strides_bytes[0] = 1;
    memory->dimension_count = 1;
    memory->shape[0] = memory->size_bytes;
    return (PyObject *)memory;
}

static bool set_shape(struct memory *memory, PyObject *shape)
{
    if (PyTuple_Size(shape) > MAX_DIMENSIONS) {
        PyErr_Format(PyExc_ValueError, "a view has at most %d dimensions", MAX_DIMENSIONS);
        return false;
    }
    memory->dimension_count = (int)PyTuple_Size(shape);
    memory->size_bytes = memory->item_bytes;
    for (int i = memory->dimension_count; i-- > 0;) {
        memory->strides_bytes[i] = memory->size_bytes;
        memory->shape[i] = PyNumber_AsSsize_t(PyTuple_GetItem(shape, i), PyExc_OverflowError);
        if (memory->shape[i] < 0 ||
            __builtin_mul_overflow(memory->size_bytes, memory->shape[i], &memory->size_bytes)) {
            if (!PyErr_Occurred())
                PyErr_Format(PyExc_ValueError, "%R is no valid shape", shape);
            return false;
        }
    }
    return true;
}

static PyObject *memory_wrap(PyObject *type, PyObject *arguments)
{
    PyObject *owner, *shape;
    unsigned long long address;
    int readonly, gpu;
    unsigned char type_code;
    Py_ssize_t item_bytes;
    const char *format;

    if (!PyArg_ParseTuple(arguments, "OKpi(bns)O!", &owner, &address, &readonly, &gpu, &type_code,
                          &item_bytes, &format, &PyTuple_Type, &shape))
        return NULL;

    struct memory *memory = allocate((PyTypeObject *)type, owner);
    if (!memory)
        return NULL;

    /* Consumers take NULL for a failure, even where there are no bytes. */
    memory->address = address ? address : (uintptr_t)memory->shape;
    memory->readonly = readonly;
    memory->gpu = gpu;
    memory->type_code = type_code;
    memory->item_bytes = item_bytes;
    strncpy(memory->format, format, sizeof memory->format - 1);
    if (!set_shape(memory, shape))
        Py_CLEAR(memory);
    return (PyObject *)memory;
}

static PyObject *memory_check_process(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return memory_is_ours((struct memory *)self) ? Py_NewRef(Py_None) : NULL;
}

static int memory_get_buffer(PyObject *self, Py_buffer *buffer, int flags)
{
    struct memory *memory = (struct memory *)self;

    buffer->obj = NULL;
    if (memory->gpu >= 0) {
        PyErr_SetString(PyExc_BufferError, "the memory is on a GPU; use DLPack");
        return -1;
    }
    if (!memory_is_ours(memory) ||
        PyBuffer_FillInfo(buffer, self, (void *)(uintptr_t)memory->address, memory->size_bytes,
                          memory->readonly, flags))
        return -1;

    /* Whoever does not ask for both format and shape gets plain bytes. */
    if (buffer->format && buffer->shape) {
        buffer->format = memory->format;
        buffer->itemsize = memory->item_bytes;
        buffer->ndim = memory->dimension_count;
        buffer->shape = memory->shape;
        buffer->strides = buffer->strides ? memory->strides_bytes : NULL;
    }
    if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && !PyBuffer_IsContiguous(buffer, 'F')) {
        PyBuffer_Release(buffer);
        PyErr_SetString(PyExc_BufferError, "the view is in row-major order");
        return -1;
    }
    return 0;
}

static void memory_dealloc(PyObject *self)
{
    struct memory *memory = (struct memory *)self;

    PyBuffer_Release(&memory->borrowed);
    Py_XDECREF(memory->owner);
    free_object(self);
}

static PyMethodDef methods[] = {
    {"_borrow", memory_borrow, METH_O | METH_CLASS, NULL},
    {"_wrap", memory_wrap, METH_VARARGS | METH_CLASS, NULL},
    {"_capsule", dlpack_export, METH_O, NULL},
    {"_check_process", memory_check_process, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"address", T_ULONGLONG, offsetof(struct memory, address), READONLY, NULL},
    {"nbytes", T_PYSSIZET, offsetof(struct memory, size_bytes), READONLY, NULL},
    {"readonly", T_BOOL, offsetof(struct memory, readonly), READONLY, NULL},
    {"_gpu", T_INT, offsetof(struct memory, gpu), READONLY, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, memory_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {Py_bf_getbuffer, memory_get_buffer},
    {0},
};

PyType_Spec memory_spec = {
    "spillway._native.Memory", sizeof(struct memory), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
