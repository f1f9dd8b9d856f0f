#include "cluster/world.hpp"

#include <algorithm>
#include <optional>

#include <utility>
#include "cluster/mpi.hpp"
#include "cluster/service.hpp"
#include "core/number.hpp"

namespace ferry::detail {

namespace {

constexpr int kExchangeTag = 1;
constexpr int kSummonsTag = 2;

Index reduced(MPI_Comm comm, Index mine, MPI_Op operation) {
  mpi::Transfers transfers;
  MPI_Iallreduce(MPI_IN_PLACE, &mine, 1, MPI_INT64_T, operation, comm, transfers.add());
  transfers.wait();
  return mine;
}

// Under mpirun inside a Slurm job, Slurm's number is that of mpirun's daemons, so it comes last.
int tasks_of_launcher() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const auto number = parse_number(environment(name).value_or(""));
    if (number) return static_cast<int>(to_double(*number));
  }
  return 1;
}

World::Texts texts_in(std::string_view all) {
  World::Texts texts;
  while (!all.empty()) {
    const std::size_t length = unpack<std::size_t>(all.substr(0, sizeof length))[0];
    texts.push_back(all.substr(sizeof length, length));
    all.remove_prefix(sizeof length + length);
  }
  return texts;
}

}  // namespace

MpiSession::MpiSession()
    : launched_(environment("OMPI_COMM_WORLD_SIZE") || environment("PMIX_RANK") || environment("PMI_RANK")) {
  if (!launched_) {
    // Each task would believe itself alone, and all would write the same output.
    if (environment("SLURM_STEP_ID") && environment("SLURM_STEP_NUM_TASKS").value_or("1") != "1") {
      refuse({}, "srun started several tasks without MPI; add --mpi=pmix to srun, or start ferry with mpirun");
    }
    return;
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  if (provided < MPI_THREAD_MULTIPLE) {
    MPI_Finalize();
    fail("this MPI library lacks MPI_THREAD_MULTIPLE, which ferry needs");
  }
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (const int tasks = tasks_of_launcher(); ranks < tasks) {
    MPI_Finalize();
    refuse({},
           "the launcher started {} tasks, but MPI sees {}. Use the mpirun of the MPI that ferry was built with, or "
           "'srun --mpi=pmix'; Open MPI 5 does not work with pmi2",
           tasks, counted(ranks, "rank"));
  }
}

MpiSession::~MpiSession() {
  if (launched_) MPI_Finalize();
}

struct World::Link {
  mpi::Comm comm;
};

World::World() : service_(std::make_unique<Service>()) {}

World::World(const MpiSession& session) : World() {
  if (session.launched()) join(MPI_Comm_c2f(MPI_COMM_WORLD));
}

World::World(int communicator) : World() {
  int started = 0;
  int ended = 0;
  int level = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (started != 0 && ended == 0) MPI_Query_thread(&level);
  if (level < MPI_THREAD_MULTIPLE)
    refuse({}, "a job on a communicator needs MPI to be running with MPI_THREAD_MULTIPLE; use MPI_Init_thread");
  if (MPI_Comm_f2c(communicator) == MPI_COMM_NULL) refuse({}, "the communicator is MPI_COMM_NULL");
  join(communicator);
}

void World::join(int communicator) {
  int size = 1;
  MPI_Comm_size(MPI_Comm_f2c(communicator), &size);
  if (size == 1) return;
  link_ = std::make_unique<Link>();
  MPI_Comm_dup(MPI_Comm_f2c(communicator), link_->comm.out());
  MPI_Comm_set_errhandler(link_->comm, MPI_ERRORS_ARE_FATAL);  // No call's result is checked.
  MPI_Comm_rank(link_->comm, &rank_);
  mpi::Comm node;
  MPI_Comm_split_type(link_->comm, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, node.out());
  int lowest = rank_;
  MPI_Bcast(&lowest, 1, MPI_INT, 0, node);
  node_of_rank_.resize(static_cast<std::size_t>(size));
  MPI_Allgather(&lowest, 1, MPI_INT, node_of_rank_.data(), 1, MPI_INT, link_->comm);
  service_ = std::make_unique<Service>(link_->comm);
  agree([&] { service_->start(); });
}

World::~World() = default;

bool World::spans_nodes() const {
  return std::any_of(node_of_rank_.begin(), node_of_rank_.end(), [](int node) { return node != 0; });
}

void World::agree(const std::function<void()>& body) const {
  std::optional<Error> error;
  try {
    body();
  } catch (...) {
    error = current_error();
  }
  service_->synchronise();
  const auto failed = static_cast<int>(min(error ? rank_ : size()));
  service_->synchronise();
  if (failed == size()) return;
  service_->skip_to(-min(-service_->next_channel()));  // Some ranks may have opened one before others failed.
  Status status = error ? error->status() : Status::kFailed;
  Place place = error ? error->place() : Place{};
  std::string message = error ? error->message() : "";
  broadcast(bytes_of(status), failed);
  broadcast(bytes_of(place.line), failed);
  broadcast(bytes_of(place.column), failed);
  broadcast(place.file, failed);
  broadcast(message, failed);
  throw SharedError(
      {status, place,
       failed == 0 || status == Status::kStopped ? message : fmt::format("{} (on rank {})", message, failed)});
}

std::string World::on_first(const std::function<std::string()>& body) const {
  std::string result;
  agree([&] {
    if (is_first()) result = body();
  });
  share(result);
  return result;
}

void World::share(std::string& text) const {
  if (!link_) return;
  std::size_t size = text.size();
  broadcast(bytes_of(size));
  constexpr std::size_t kNeverFails = 4096;  // If this is not to be had, neither is room for the error.
  size > kNeverFails ? agree([&] { text.resize(size); }) : text.resize(size);
  if (size > 0) broadcast(std::as_writable_bytes(std::span(text)));
}

void World::broadcast(std::span<std::byte> data, int root) const {
  if (!link_) return;
  mpi::Transfers transfers;
  transfers.broadcast(link_->comm, root, data);
  transfers.wait();
}

void World::broadcast(std::string& text, int root) const {
  std::size_t size = text.size();
  broadcast(bytes_of(size), root);
  text.resize(size);
  broadcast(std::as_writable_bytes(std::span(text)), root);
}

// A binomial tree: a rank's children are those at distances of 1, 2, 4, ... up to its lowest set bit. The sizes go
// first, so that all room is found before any text moves.
std::string World::pass_up(const std::function<std::string()>& make) const {
  std::string all;
  agree([&] {
    const std::string mine = make();
    all = pack(std::vector{mine.size()}) + mine;
  });
  if (!link_) return all;
  std::vector<std::pair<int, std::size_t>> children;
  int distance = 1;
  std::size_t total = all.size();
  for (; (rank_ & distance) == 0 && distance < size(); distance *= 2) {
    if (rank_ + distance >= size()) continue;
    auto& [child, bytes] = children.emplace_back(rank_ + distance, 0);
    exchange({}, {{child, bytes_of(bytes)}});
    total += bytes;
  }
  if (!is_first()) exchange({{rank_ - distance, bytes_of(total)}}, {});
  std::size_t at = all.size();
  agree([&] { all.resize(total); });
  const auto room = std::as_writable_bytes(std::span(all));
  for (const auto& [child, bytes] : children)
    exchange({}, {{child, room.subspan(std::exchange(at, at + bytes), bytes)}});
  if (is_first()) return all;
  exchange({{rank_ - distance, room}}, {});
  return {};
}

std::string World::gather(const std::function<std::string()>& make,
                          const std::function<std::string(const Texts&)>& take) const {
  const std::string all = pass_up(make);
  return on_first([&] { return take(texts_in(all)); });
}

void World::gather_on_all(const std::function<std::string()>& make,
                          const std::function<void(const Texts&)>& take) const {
  std::string all = pass_up(make);
  share(all);
  agree([&] { take(texts_in(all)); });
}

void World::check_same(std::string_view what, const std::function<std::string()>& make) const {
  if (!link_) return;
  std::string mine;
  agree([&] { mine = digest(make()); });
  std::string first = mine;
  broadcast(std::as_writable_bytes(std::span(first)));
  agree([&] {
    if (mine == first) return;
    fail("the ranks disagree about {}. Give all the same arguments, and change no kernel while a run starts", what);
  });
}

void World::abort(Status status) const {
  if (link_) MPI_Abort(link_->comm, static_cast<int>(status));
}

Index World::min(Index mine) const { return link_ ? reduced(link_->comm, mine, MPI_MIN) : mine; }

Index World::sum(Index mine) const { return link_ ? reduced(link_->comm, mine, MPI_SUM) : mine; }

void World::exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) const {
  if (sends.empty() && receives.empty()) return;
  mpi::Transfers transfers;
  for (const Message& message : receives) transfers.receive(link_->comm, message.rank, 0, message.data);
  for (const Message& message : sends) transfers.send(link_->comm, message.rank, 0, message.data);
  transfers.wait();
}

// Each rank passes the summons on, once, so it reaches all in a few steps and every message has its receive.
Index World::meet(Index mine) const {
  if (!link_) return mine;
  mpi::Transfers transfers;
  for (int distance = 1; distance < size(); distance *= 2) {
    transfers.receive(link_->comm, (rank_ + size() - distance) % size(), kSummonsTag, {});
    transfers.send(link_->comm, (rank_ + distance) % size(), kSummonsTag, {});
  }
  transfers.wait();
  return reduced(link_->comm, mine, MPI_MAX);
}

bool World::is_summoned() const {
  int arrived = 0;
  if (link_) MPI_Iprobe(MPI_ANY_SOURCE, kSummonsTag, link_->comm, &arrived, MPI_STATUS_IGNORE);
  return arrived != 0;
}

struct Exchange::State {
  mpi::Transfers transfers;
  std::size_t expected_bytes = 0;
};

Exchange::Exchange(const World& world, const Messages& sends, const Messages& receives, bool has_nothing)
    : state_(std::make_unique<State>()) {
  for (const auto& [rank, data] : receives) {
    state_->transfers.receive(world.link_->comm, rank, kExchangeTag, data);
    state_->expected_bytes += data.size();
  }
  for (const auto& [rank, data] : sends) {
    has_nothing ? state_->transfers.send_nothing(world.link_->comm, rank, kExchangeTag, data)
                : state_->transfers.send(world.link_->comm, rank, kExchangeTag, data);
  }
}

Exchange::~Exchange() = default;

bool Exchange::is_done() { return state_->transfers.test(); }

bool Exchange::wait(const std::function<bool()>& gives_up) {
  bool has_ended = false;
  mpi::poll([&] { return (has_ended = is_done()) || gives_up(); });
  return has_ended;
}

bool Exchange::is_incomplete() const { return state_->transfers.received_bytes() < state_->expected_bytes; }

}  // namespace ferry::detail
