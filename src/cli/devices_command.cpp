#include <nlohmann/json.hpp>

#include "cli/commands.hpp"

namespace ferry::detail {

Status devices_command(const Arguments& arguments, const World& world) {
  const std::vector<Seat> seats = take_seats(world, arguments.options.device);
  if (!world.is_first()) return Status::kDone;

  nlohmann::ordered_json ranks;
  std::string table = fmt::format("{:>4}  {:<16} {:<32} {:<12} {}\n", "rank", "host", "device", "cores", "threads");
  for (std::size_t rank = 0; rank < seats.size(); ++rank) {
    const Seat& seat = seats[rank];
    const std::string device = seat.gpu ? fmt::format("cuda:{} ({})", seat.gpu->ordinal, seat.gpu->name) : "cpu";
    const int threads = arguments.options.threads.value_or(seat.threads);
    Strings notes;
    if (seat.gpu) notes.push_back(seat.gpu->uuid);
    if (seat.gpu_sharers > 1) notes.push_back(fmt::format("shared by {} ranks", seat.gpu_sharers));
    if (seat.pinned) notes.emplace_back("pinned to one core");
    table += fmt::format("{:>4}  {:<16} {:<32} {:<12} {:<7}  {}\n", rank, seat.host, device, to_string(seat.cores),
                         threads, join(notes));
    ranks.push_back({{"rank", rank},
                     {"host", seat.host},
                     {"device", device},
                     {"uuid", nullptr},
                     {"cores", seat.cores},
                     {"threads", threads},
                     {"pinned", seat.pinned}});
    if (seat.gpu) ranks.back()["uuid"] = seat.gpu->uuid;
  }
  if (!seats[0].why_no_gpu.empty()) table += fmt::format("No GPU: {}\n", seats[0].why_no_gpu);
  fmt::print("{}", arguments.json ? nlohmann::ordered_json{{"ranks", ranks}}.dump(2) + "\n" : table);
  return Status::kDone;
}

}  // namespace ferry::detail
