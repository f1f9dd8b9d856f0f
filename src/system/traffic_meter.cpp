#include "system/traffic_meter.hpp"

namespace ferry::detail {
namespace {

thread_local TrafficAccount present_account;

}  // namespace

TrafficAccount TrafficAccount::present() { return present_account; }

TrafficScope::TrafficScope(const TrafficAccount& account) { present_account = account; }

TrafficScope::TrafficScope(Purpose purpose) {
  if (present_account.purpose == Purpose::kJob) present_account.purpose = purpose;
}

TrafficScope::~TrafficScope() { present_account = before_; }

void count_traffic(Traffic::Field field, std::size_t bytes) {
  const TrafficAccount& account = present_account;
  if (account.meter != nullptr) account.meter->add(account.purpose, field, static_cast<Index>(bytes));
}

void count_as_stolen(Traffic::Field field, Index bytes) {
  const TrafficAccount& account = present_account;
  if (account.meter == nullptr || account.purpose != Purpose::kJob) return;
  account.meter->add(Purpose::kJob, field, -bytes);
  account.meter->add(Purpose::kStolen, field, bytes);
}

void count_access(int rank, int holder, std::size_t bytes) {
  const TrafficAccount& account = present_account;
  const Index moved = holder == rank ? 0 : static_cast<Index>(bytes);
  const int home = account.purpose == Purpose::kJob ? account.home.value_or(rank) : rank;
  const Index from_home = holder == home ? 0 : static_cast<Index>(bytes);
  if (account.meter == nullptr) return;
  if (from_home > 0) account.meter->add(account.purpose, &Traffic::between_ranks, from_home);
  if (moved != from_home) account.meter->add(Purpose::kStolen, &Traffic::between_ranks, moved - from_home);
}

}  // namespace ferry::detail
