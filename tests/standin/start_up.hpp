// The calls that are slow on a real GPU can be delayed, held and failed.
#pragma once

#include <string>

namespace standin {

/// For a call of one `kind`: CONTEXT, MODULE, LIBRARY or PIN. It takes `units` times its setting's time, and then waits
/// for its file. False if it is to fail. The caller must not hold the state's mutex.
bool start_up(const std::string& kind, double units = 1);

}  // namespace standin
