/* DLPack capsules of both kinds: with a version, from 1.0 on, and without. */
#include "native.h"

#define PLAIN_NAME "dltensor"
#define VERSIONED_NAME "dltensor_versioned"

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3 };
enum { DL_READ_ONLY = 1, DL_COPIED = 2 };

struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t dimension_count;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t offset_bytes;
};

struct dl_plain {
    struct dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_plain *);
};

struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    struct dl_tensor tensor;
};

/* One of the two headers is handed out. Both have this as their context. */
struct parcel {
    struct dl_plain plain;
    struct dl_versioned versioned;
    PyObject *memory;
    int64_t shape[MAX_DIMENSIONS], strides[MAX_DIMENSIONS];
};

/* Consumers call this on any thread, and even after the interpreter has gone. */
static void delete_parcel(struct parcel *parcel)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(parcel->memory);
        PyGILState_Release(state);
    }
    free(parcel);
}

static void delete_plain(struct dl_plain *plain)
{
    delete_parcel(plain->context);
}

static void delete_versioned(struct dl_versioned *versioned)
{
    delete_parcel(versioned->context);
}

/* A consumer renames the capsule, and then calls the deleter itself. */
static void delete_unless_consumed(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, PLAIN_NAME))
        delete_plain(PyCapsule_GetPointer(capsule, PLAIN_NAME));
    else if (PyCapsule_IsValid(capsule, VERSIONED_NAME))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED_NAME));
}

static void describe(struct parcel *parcel, const struct memory *memory)
{
    struct dl_tensor tensor = {
        .data = (void *)(uintptr_t)memory->address,
        .device_type = memory->gpu < 0 ? DL_CPU : DL_CUDA,
        .device_id = memory->gpu < 0 ? 0 : memory->gpu,
        .dimension_count = memory->dimension_count,
        .type_code = memory->type_code,
        .bits = (uint8_t)(8 * memory->item_bytes),
        .lanes = 1,
        .shape = parcel->shape,
        .strides = parcel->strides,
    };

    if (memory->gpu >= 0 && !memory->size_bytes)
        tensor.data = NULL;
    for (int i = 0; i < memory->dimension_count; i++) {
        parcel->shape[i] = memory->shape[i];
        parcel->strides[i] = memory->strides_bytes[i] / memory->item_bytes;
    }
    parcel->plain = (struct dl_plain){tensor, parcel, delete_plain};
    parcel->versioned = (struct dl_versioned){
        1, 0, parcel, delete_versioned, memory->readonly ? DL_READ_ONLY : 0, tensor};
}

PyObject *dlpack_export(PyObject *memory, PyObject *versioned)
{
    if (!memory_is_ours((struct memory *)memory))
        return NULL;

    struct parcel *parcel = malloc(sizeof *parcel);
    if (!parcel)
        return PyErr_NoMemory();

    describe(parcel, (struct memory *)memory);
    parcel->memory = Py_NewRef(memory);
    PyObject *capsule =
        versioned == Py_True
            ? PyCapsule_New(&parcel->versioned, VERSIONED_NAME, delete_unless_consumed)
            : PyCapsule_New(&parcel->plain, PLAIN_NAME, delete_unless_consumed);
    if (!capsule)
        delete_parcel(parcel);
    return capsule;
}

static bool import_tensor(struct memory *memory, const struct dl_tensor *tensor)
{
    int64_t count = 1;
    bool dense = true;

    for (int i = tensor->dimension_count; i-- > 0;) {
        dense &= !tensor->strides || tensor->shape[i] == 1 || tensor->strides[i] == count;
        count *= tensor->shape[i];
    }
    if (count && !dense)
        return refuse_scattered();
    if (tensor->device_type == DL_CUDA) {
        memory->gpu = tensor->device_id;
    } else if (tensor->device_type != DL_CPU && tensor->device_type != DL_CUDA_HOST) {
        PyErr_Format(PyExc_BufferError, "DLPack device type %d is neither the host nor CUDA",
                     tensor->device_type);
        return false;
    }
    memory->address = (uintptr_t)tensor->data + tensor->offset_bytes;
    memory->size_bytes = (count * tensor->bits * tensor->lanes + 7) / 8;
    return true;
}

bool dlpack_import(struct memory *memory, PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, PLAIN_NAME)) {
        const struct dl_plain *plain = PyCapsule_GetPointer(capsule, PLAIN_NAME);
        return import_tensor(memory, &plain->tensor);
    }

    const struct dl_versioned *versioned = PyCapsule_GetPointer(capsule, VERSIONED_NAME);
    if (!versioned || versioned->major != 1) {
        PyErr_SetString(PyExc_BufferError, "the capsule is no unused tensor of DLPack 0 or 1");
        return false;
    }
    /* Writes to a copy would be lost. */
    memory->readonly = (versioned->flags & (DL_READ_ONLY | DL_COPIED)) != 0;
    return import_tensor(memory, &versioned->tensor);
}
