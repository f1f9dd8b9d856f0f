#include "engine/sweeps.hpp"

#include <condition_variable>

#include "cluster/service.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

/// One sweep's tiles. The worker that ends the last edge sends the halos.
class Sweeps::EdgesFirst final : public TileQueue {
 public:
  EdgesFirst(const Sweeps& sweeps, const Pass& pass)
      : sweeps_(sweeps), pass_(pass), route_(sweeps.routes_.at(&pass)), edges_left_(route_.edges) {}

  std::optional<Index> next() override {
    std::unique_lock lock(mutex_);
    // A GPU would share itself among all the tiles that it is given, and the edges would be done no sooner than the
    // rest.
    if (sweeps_.is_gpu_)
      edges_done_.wait(lock, [&] { return given_ < route_.edges || edges_left_ == 0 || is_cancelled_; });
    if (is_cancelled_) return std::nullopt;
    if (given_ < route_.tiles.size()) return route_.tiles[given_++];
    // MPI moves data only within its calls. A GPU's worker has nothing else to do, but the CPU's helps with kernels.
    if (!sweeps_.is_gpu_ || !is_sent_ || std::exchange(is_driven_, true)) return std::nullopt;
    lock.unlock();
    const std::lock_guard driving(exchange_mutex_);
    if (exchange_) exchange_->wait([&] { return is_cancelled_ || finished_ == route_.tiles.size(); });
    return std::nullopt;
  }

  void cancel() override {
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    edges_done_.notify_all();
  }

  void finish(Index tile) {
    ++finished_;
    if (!std::ranges::binary_search(std::span(route_.tiles).first(route_.edges), tile)) {
      const std::unique_lock lock(exchange_mutex_, std::try_to_lock);
      if (lock && exchange_) exchange_->is_done();
      return;
    }
    std::unique_lock lock(mutex_);
    if (--edges_left_ > 0) return;
    edges_done_.notify_all();
    lock.unlock();
    send();
  }

  void send() {
    if (route_.sends.empty()) return;
    const trace::Span span([] { return trace::Label{"send halos"}; });
    if (route_.edges > 0) sweeps_.resident_.pack_halos(pass_.stale_halos);
    const std::lock_guard lock(exchange_mutex_);
    exchange_.emplace(sweeps_.world_, route_.sends, route_.receives, false);
    is_sent_ = true;
  }

  /// With the workers idle. If the halos have not been sent by now, there are none.
  Exchange& exchange() {
    return exchange_ ? *exchange_ : exchange_.emplace(sweeps_.world_, route_.sends, route_.receives, true);
  }

 private:
  const Sweeps& sweeps_;
  const Pass& pass_;
  const Route& route_;

  std::mutex mutex_;
  std::condition_variable edges_done_;
  std::size_t given_ = 0;
  std::size_t edges_left_;
  bool is_driven_ = false;
  std::atomic<std::size_t> finished_ = 0;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> is_sent_ = false;

  std::mutex exchange_mutex_;
  std::optional<Exchange> exchange_;
};

Sweeps::Sweeps(const Loop& loop, ResidentArrays& resident, const World& world, bool is_gpu, Index round)
    : resident_(resident), world_(world), is_gpu_(is_gpu), is_plain_(!loop.until), round_(round), last_stop_(round) {
  const Residence& residence = resident.residence();
  for (const Pass* pass : {&residence.enter, &residence.snapshot, &residence.leave}) add_route(*pass);
  for (const Stage& stage : loop.body) {
    add_route(std::get<Pass>(stage));
    is_plain_ = is_plain_ && std::get<Pass>(stage).results.empty();
  }
  if (!is_plain_ || loop.body.empty()) return;
  for (const int rank : {world.rank() - 1, world.rank() + 1}) tie_to_neighbour(rank, std::get<Pass>(loop.body.front()));
}

void Sweeps::add_route(const Pass& pass) {
  Route& route = routes_[&pass];
  const std::set<Index> edges = resident_.edges(pass.stale_halos);
  route.tiles = {edges.begin(), edges.end()};
  route.edges = edges.size();
  const TileRange mine = share_of(world_.rank(), world_.size(), pass.tiling.count());
  for (Index tile = mine.first; tile < mine.last; ++tile) {
    if (!edges.contains(tile)) route.tiles.push_back(tile);
  }
  resident_.list_messages(pass.stale_halos, route.sends, route.receives);
}

// A rank that needs no halo of the next would run ahead without limit, and the others could then not stop until they
// had caught up. So those two pass a byte in each round.
void Sweeps::tie_to_neighbour(int rank, const Pass& pass) {
  const auto reaches_it = [&](const auto& entry) {
    return std::ranges::count(entry.second.sends, rank, &World::Message::rank) > 0;
  };
  if (rank < 0 || rank >= world_.size() || std::ranges::any_of(routes_, reaches_it)) return;
  Route& route = routes_.at(&pass);
  route.sends.push_back({rank, bytes_of(tokens_[0])});
  route.receives.push_back({rank, bytes_of(tokens_.at(rank < world_.rank() ? 1 : 2))});
}

void Sweeps::attempt(const std::function<void()>& body) {
  try {
    if (!is_spoilt_) body();
  } catch (...) {
    is_spoilt_ = true;
    error_ = std::current_exception();
    failed_sweep_ = sweeps_;
  }
}

void Sweeps::run(const Pass& pass, const Compute& compute) {
  ++sweeps_;
  is_settled_ = false;
  const Route& route = routes_.at(&pass);
  EdgesFirst tiles(*this, pass);
  attempt([&] {
    if (route.edges == 0) tiles.send();
    if (!route.tiles.empty()) compute(tiles, [&](Index tile) { tiles.finish(tile); });
    resident_.copy_own_halos(pass.stale_halos);
  });
  if (route.sends.empty()) return;
  await(tiles.exchange());
  is_spoilt_ = is_spoilt_ || tiles.exchange().is_incomplete();
  attempt([&] { resident_.unpack_halos(pass.stale_halos); });
}

// The rank that these halos come from may have stopped before this round, to wait for all to meet.
void Sweeps::await(Exchange& exchange) {
  const trace::Span span([] { return trace::Label{"wait for halos"}; });
  while (!exchange.wait([&] { return is_plain_ && !next_stop_ && world_.is_summoned(); }))
    next_stop_ = world_.meet(round_ + 1);
}

void Sweeps::settle() {
  if (std::exchange(is_settled_, true)) return;
  world_.service().synchronise();
  const Index earliest = world_.min(failed_sweep_);
  world_.service().synchronise();
  if (earliest == INT64_MAX) return;
  world_.agree([&] {
    if (failed_sweep_ == earliest) std::rethrow_exception(error_);
  });
}

// A rank can be a round ahead of the next. Where that could add up to a long wait for a stop, the ranks meet every few
// seconds, which beside such rounds costs nothing.
bool Sweeps::may_drift_far() const {
  constexpr double kLongWaitSeconds = 5;
  const double seconds = since_stop_.seconds();
  return seconds > kLongWaitSeconds &&
         seconds * (world_.size() - 1) > kLongWaitSeconds * static_cast<double>(round_ - last_stop_);
}

bool Sweeps::stop_before(Index round, bool is_wanted) {
  round_ = round;
  if (is_plain_) {
    if (!next_stop_ && (is_wanted || is_spoilt_ || may_drift_far() || world_.is_summoned()))
      next_stop_ = world_.meet(round);
    if (next_stop_ != round) return false;
    next_stop_.reset();
  }
  settle();
  last_stop_ = round;
  since_stop_ = {};
  return true;
}

}  // namespace ferry::detail
