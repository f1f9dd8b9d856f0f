#include "cli/commands.hpp"
#include "formats/hdf5/plugins.hpp"

int main(int argc, char** argv) {
  ferry::detail::h5::take_over_library();
  return ferry::detail::run_command(argc, argv);
}
