// The header from C++: swaps two weights through room for one, and checks what the steps see.
#include <algorithm>
#include <memory>
#include <stdexcept>
#include <vector>

#include <spillway.h>

namespace
{

void check(int status)
{
    if (status)
        throw std::runtime_error(spw_last_error());
}

template <typename T, typename Open>
std::unique_ptr<T, void (*)(T *)> own(Open open, void (*close)(T *))
{
    T *object;

    check(open(&object));
    return {object, close};
}

spw_tensor add_layer(spw_program *program, const char *name, uint64_t size_bytes)
{
    spw_tensor weight;
    spw_tensor_info info{};
    spw_step_info step{};

    info.struct_size = sizeof info;
    info.name = name;
    info.size_bytes = size_bytes;
    info.kind = SPW_TENSOR_CONST;
    check(spw_program_add_tensor(program, &info, &weight));

    step.struct_size = sizeof step;
    step.name = name;
    step.reads = &weight;
    step.read_count = 1;
    check(spw_program_add_step(program, &step));
    return weight;
}

} // namespace

int main()
{
    constexpr uint64_t size_bytes = 4 << 20;
    const std::vector<char> contents[] = {std::vector<char>(size_bytes, 'a'),
                                          std::vector<char>(size_bytes, 'b')};

    auto options = own(spw_options_create, spw_options_destroy);
    check(spw_options_set(options.get(), "host.size", "6M"));
    check(spw_options_set(options.get(), "disk.size", "16M"));
    check(spw_options_set(options.get(), "device.kind", "none"));
    auto manager =
        own([&](spw_manager **opened) { return spw_manager_open(options.get(), opened); },
            spw_manager_close);

    auto program = own(spw_program_create, spw_program_destroy);
    const spw_tensor weights[] = {add_layer(program.get(), "a", size_bytes),
                                  add_layer(program.get(), "b", size_bytes)};
    check(spw_program_plan(program.get(), manager.get(), nullptr));
    for (int i = 0; i < 2; i++)
        check(spw_program_load(program.get(), weights[i], 0, contents[i].data(), size_bytes,
                               SPW_FOREVER));

    auto frame =
        own([&](spw_frame **opened) { return spw_frame_open(program.get(), nullptr, opened); },
            spw_frame_close);
    check(spw_frame_begin(frame.get()));
    for (int i = 0; i < 2; i++) {
        check(spw_step_begin(frame.get(), SPW_FOREVER));
        auto data = static_cast<const char *>(spw_tensor_data(frame.get(), weights[i]));
        if (!std::equal(contents[i].begin(), contents[i].end(), data))
            throw std::runtime_error("a weight has the wrong bytes");
        check(spw_step_end(frame.get()));
    }
    check(spw_frame_end(frame.get(), SPW_FOREVER));
}
