// A switch with a delay, for kernels without netem. It makes the devices tun1 to tunN, and passes each IPv4 packet to
// the one that the last byte of its address names, a fixed time after it was sent.
// Usage: delay_relay N MICROSECONDS
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

struct Packet {
  Clock::time_point due;
  ssize_t size = 0;
  std::array<unsigned char, 65536> bytes;
};

int make_device(long number) {
  ifreq request{};
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  std::snprintf(request.ifr_name, IFNAMSIZ, "tun%d", static_cast<int>(number));
  const int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
  if (device < 0 || ioctl(device, TUNSETIFF, &request) < 0) {
    std::perror("delay_relay");
    std::exit(1);
  }
  return device;
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  std::vector<pollfd> devices;
  for (long i = 1; i <= std::strtol(words[1], nullptr, 10); ++i) devices.push_back({make_device(i), POLLIN, 0});
  const std::chrono::microseconds delay(std::strtol(words[2], nullptr, 10));
  std::list<Packet> queue;
  std::list<Packet> spare;
  while (true) {
    const long left = queue.empty() ? 0 : std::max(0L, (queue.front().due - Clock::now()).count());
    const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
    ppoll(devices.data(), devices.size(), queue.empty() ? nullptr : &timeout, nullptr);
    for (const pollfd& device : devices) {
      for (int burst = 0; (device.revents & POLLIN) != 0 && burst < 16; ++burst) {
        Packet& packet = spare.empty() ? spare.emplace_back() : spare.front();
        packet.size = read(device.fd, packet.bytes.data(), packet.bytes.size());
        if (packet.size <= 0) break;
        packet.due = Clock::now() + delay;
        queue.splice(queue.end(), spare, spare.begin());
      }
    }
    for (const auto now = Clock::now(); !queue.empty() && queue.front().due <= now;) {
      const Packet& packet = queue.front();
      const std::size_t host = packet.bytes[19];
      if (packet.bytes[0] >> 4U == 4 && host >= 1 && host <= devices.size() &&
          write(devices[host - 1].fd, packet.bytes.data(), static_cast<std::size_t>(packet.size)) < 0)
        std::perror("delay_relay");
      spare.splice(spare.begin(), queue, queue.begin());
    }
  }
}
