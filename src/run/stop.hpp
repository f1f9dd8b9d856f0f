#pragma once

namespace ferry::detail {

/// From now on SIGUSR1, SIGTERM and SIGINT ask the run to stop at its next checkpoint. A second SIGINT ends it at once.
void catch_stop_signals();
bool stop_requested();

}  // namespace ferry::detail
