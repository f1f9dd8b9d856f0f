// Ferry decodes chunks itself. libhdf5 needs its decoders only for data that nothing else can find its way through.
#pragma once

#include <functional>

namespace ferry::detail::h5 {

/// For a process that is ferry's alone, before it uses libhdf5. That then looks for no plugin that ferry can do
/// without, and does not clean up at exit.
void take_over_library();
/// From the first Lock.
void prepare_library();

/// Calls `read`, which gives libhdf5's status. If that fails, it tries again with decoders for the filters that libhdf5
/// lacks. The caller holds the Lock.
int read_with_decoders(const std::function<int()>& read);
/// Takes those back, once a job's files are closed.
void withdraw_decoders();

}  // namespace ferry::detail::h5
