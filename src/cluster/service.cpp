#include "cluster/service.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "cluster/mpi.hpp"
#include "cluster/world.hpp"
#include "core/bytes.hpp"

namespace ferry::detail {
namespace {

// A request is one message with tag 0, which starts with this. The reply has the tag that it names. A reply of the
// wrong length means that the handler has thrown, and the caller then asks for the reason.
struct Header {
  std::size_t channel;
  std::size_t reply_bytes;
  std::size_t tag;
};

constexpr std::size_t kChannelOfReasons = SIZE_MAX;
constexpr std::size_t kLongestReason = 2048;
constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kRoomOfACall = Service::kLargestCall + (3 * kCacheLine);
constexpr std::size_t kMostAnswers = 256;

std::size_t in_whole_lines(std::size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

}  // namespace

// The thread never waits for one message, so a slow link or caller holds up no other.
struct Service::State {
  /// A call that this rank is receiving, or replying to.
  struct Answer {
    int caller = 0;
    std::size_t offset = 0;  // In the room.
    std::size_t message_bytes = 0;
    bool is_replying = false;
  };

  mpi::Comm requests;
  mpi::Comm replies;
  std::mutex mutex;
  std::map<std::size_t, const Handler*> handlers;
  std::size_t next_channel = 0;
  std::atomic<bool> stopping = false;
  std::thread thread;

  std::mutex tags_mutex;
  std::map<int, std::set<int>> tags;  // Of this rank's calls under way, by the rank called.

  // Only the thread uses these.
  Bytes room;
  std::map<std::size_t, std::size_t> taken;  // Where parts of the room start and end.
  std::array<Answer, kMostAnswers> answers;
  std::vector<MPI_Request> transfers;  // For each of those, as far as any has been in use.
  std::string reason;

  int take_tag(int rank) {
    const std::lock_guard lock(tags_mutex);
    std::set<int>& used = tags[rank];
    int tag = 1;
    for (auto at = used.begin(); at != used.end() && *at == tag; ++at) ++tag;
    return *used.insert(tag).first;
  }

  void free_tag(int rank, int tag) {
    const std::lock_guard lock(tags_mutex);
    tags[rank].erase(tag);
  }

  void serve() {
    const auto has_ended = [&] { return stopping && taken.empty(); };
    const auto has_moved = [&] {
      const bool has_advanced = advance();
      return accept() || has_advanced || has_ended();
    };
    while (!has_ended()) mpi::poll(has_moved, false);
  }

  // How long the reply is shows only once the request is here, so a call starts with room for the longest.
  bool accept() {
    std::size_t offset = 0;
    for (auto at = taken.begin(); at != taken.end() && at->first - offset < kRoomOfACall; ++at) offset = at->second;
    if (room.size() - offset < kRoomOfACall || taken.size() == kMostAnswers) return false;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    int arrived = 0;
    // Open MPI's first probe only takes a message in, and the next one finds it.
    for (int probes = 0; probes < 2 && arrived == 0; ++probes)
      MPI_Improbe(MPI_ANY_SOURCE, 0, requests, &arrived, &message, &status);
    if (arrived == 0) return false;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    const auto i = static_cast<std::size_t>(std::ranges::find(transfers, MPI_REQUEST_NULL) - transfers.begin());
    if (i == transfers.size()) transfers.push_back(MPI_REQUEST_NULL);
    answers.at(i) = {status.MPI_SOURCE, offset, static_cast<std::size_t>(bytes)};
    taken[offset] = offset + kRoomOfACall;
    MPI_Imrecv(room.data() + offset, bytes, MPI_BYTE, &message, &transfers[i]);
    return true;
  }

  bool advance() {
    if (taken.empty()) return false;
    std::array<int, kMostAnswers> done{};
    int count = 0;
    MPI_Testsome(static_cast<int>(transfers.size()), transfers.data(), &count, done.data(), MPI_STATUSES_IGNORE);
    for (const int number : std::span(done).first(static_cast<std::size_t>(count))) {
      const auto i = static_cast<std::size_t>(number);
      answers.at(i).is_replying ? void(taken.erase(answers.at(i).offset)) : reply_to(answers.at(i), transfers[i]);
    }
    return count > 0;
  }

  void reply_to(Answer& answer, MPI_Request& transfer) {
    const auto message = room.span().subspan(answer.offset, answer.message_bytes);
    Header header{};
    std::memcpy(&header, message.data(), sizeof header);
    const std::size_t start = answer.offset + in_whole_lines(message.size());
    std::size_t bytes = header.reply_bytes;
    try {
      handle(header.channel, message.subspan(sizeof header), room.span().subspan(start, bytes));
    } catch (...) {
      reason = current_error().message();
      room.data()[start] = {};
      bytes = bytes == 0 ? 1 : 0;
    }
    taken[answer.offset] = start + in_whole_lines(bytes);
    answer.is_replying = true;
    MPI_Isend(room.data() + start, static_cast<int>(bytes), MPI_BYTE, answer.caller, static_cast<int>(header.tag),
              replies, &transfer);
  }

  void handle(std::size_t channel, std::span<const std::byte> request, std::span<std::byte> reply) {
    if (channel == kChannelOfReasons) {
      std::ranges::fill(reply, std::byte{});
      std::memcpy(reply.data(), reason.data(), std::min(reason.size(), reply.size() - 1));
      return;
    }
    const std::lock_guard lock(mutex);
    (*handlers.at(channel))(request, reply);
  }
};

Service::Service() : state_(std::make_unique<State>()) {}

Service::Service(const mpi::Comm& ranks) : Service() {
  MPI_Comm_rank(ranks, &rank_);
  MPI_Comm_dup(ranks, state_->requests.out());
  MPI_Comm_dup(ranks, state_->replies.out());
}

void Service::start() {
  state_->room = Bytes(kRoom);
  state_->thread = std::thread([this] { state_->serve(); });
}

void Service::synchronise() const { const std::lock_guard lock(state_->mutex); }

Index Service::next_channel() const { return static_cast<Index>(state_->next_channel); }

void Service::skip_to(Index channel) { state_->next_channel = static_cast<std::size_t>(channel); }

Service::~Service() {
  state_->stopping = true;
  if (state_->thread.joinable()) state_->thread.join();
}

Service::Channel::Channel(Service& service, Handler handler)
    : service_(service), handler_(std::move(handler)), id_(service.state_->next_channel++) {
  const std::lock_guard lock(service_.state_->mutex);
  service_.state_->handlers[id_] = &handler_;
}

Service::Channel::~Channel() {
  const std::lock_guard lock(service_.state_->mutex);
  service_.state_->handlers.erase(id_);
}

void Service::Channel::call(int rank, std::span<const std::byte> request, std::span<std::byte> reply) const {
  rank == service_.rank_ ? handler_(request, reply) : Call(*this, rank, request, reply).wait();
}

struct Service::Call::Pending {
  Pending(State& service, std::size_t channel, int called, std::span<const std::byte> request,
          std::span<std::byte> reply)
      : state(service),
        rank(called),
        reply_bytes(reply.size()),
        message(sizeof(Header) + request.size()),
        tag(state.take_tag(rank)) {
    const Header header{channel, reply_bytes, static_cast<std::size_t>(tag)};
    std::memcpy(message.data(), &header, sizeof header);
    std::ranges::copy(request, message.data() + sizeof header);
    transfers.receive(state.replies, rank, tag, reply.empty() ? bytes_of(sign_of_failure) : reply);
    transfers.send(state.requests, rank, 0, message.span());
  }
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending() {
    transfers.wait();
    state.free_tag(rank, tag);
  }

  State& state;
  int rank;
  std::size_t reply_bytes;
  Bytes message;
  int tag;
  std::byte sign_of_failure{};
  mpi::Transfers transfers;
};

Service::Call::Call(const Channel& channel, int rank, std::span<const std::byte> request, std::span<std::byte> reply) {
  if (request.size() + reply.size() > kLargestCall) fail("a message to rank {} is too large", rank);
  pending_ = std::make_unique<Pending>(*channel.service_.state_, channel.id_, rank, request, reply);
}

Service::Call::Call(Call&&) noexcept = default;
Service::Call& Service::Call::operator=(Call&&) noexcept = default;
Service::Call::~Call() = default;

void Service::Call::wait() {
  // A long reply is not worth spinning for.
  pending_->transfers.wait(pending_->reply_bytes < std::size_t{1} << 16U);
  if (pending_->transfers.received_bytes() == pending_->reply_bytes) return;
  std::array<char, kLongestReason> reason{};
  Pending(pending_->state, kChannelOfReasons, pending_->rank, {}, bytes_of(reason)).transfers.wait();
  fail("rank {} could not answer: {}", pending_->rank, reason.data());
}

}  // namespace ferry::detail
