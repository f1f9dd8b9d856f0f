#include "store/card_totals.hpp"

#include <cstring>

#include "core/promotion.hpp"
#include "program/kernel_text.hpp"
#include "session/box_kernels.hpp"

namespace ferry::detail {
namespace {

// 1 unless it is made of floats.
std::size_t float_bytes(DType type) { return is_inexact(type) ? size_of(real_type(type)) : 1; }

BoxKernel merging_kernel(const Reducer& reducer, DType type) {
  const std::string code =
      reducer.type ? reducer.struct_name : fmt::format("{}<{}>", reducer.struct_name, value_type(type));
  return {.file = "merge_totals",
          .pointers = 3,
          .layout = "MergeLayout",
          .layout_bytes = sizeof(fx::MergeLayout),
          .definitions =
              fmt::format("{}using Merged = {};\nusing Stored = {};\nusing Bits = uint{}_t;\n", reducer.definition,
                          code, type == DType::kFloat16 ? "fx::Half" : "Merged::Total", 8 * float_bytes(type)),
          .template_arguments = "<Merged, Stored, Bits>"};
}

template <class Bits>
void make_nans_plain_as(std::span<std::byte> data) {
  for (std::size_t at = 0; at < data.size(); at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, data.data() + at, sizeof bits);
    bits = fx::with_plain_nan(bits);
    std::memcpy(data.data() + at, &bits, sizeof bits);
  }
}

}  // namespace

void make_nans_plain(DType type, std::span<std::byte> data) {
  if (float_bytes(type) == 2) make_nans_plain_as<std::uint16_t>(data);
  if (float_bytes(type) == 4) make_nans_plain_as<std::uint32_t>(data);
  if (float_bytes(type) == 8) make_nans_plain_as<std::uint64_t>(data);
}

CardTotals::CardTotals(const Reducer& reducer, const DatasetInfo& info, Index tiles, Index nodes, Device& device,
                       KernelCache& kernel_cache, const BusSize& bus)
    : reducer_(reducer),
      type_(info.type),
      whole_(Box::whole(info.shape)),
      tiles_(tiles),
      kernel_(load_box_kernel(merging_kernel(reducer, info.type), device, kernel_cache)),
      merged_(device.make_event()),
      bus_(device, kernel_cache, bus) {
  while (std::ssize(spares_) < nodes) spares_.push_back(device.allocate(whole_.count() * size_of(type_)));
  bus_.stream().record(*merged_);
}

// After a failure, a worker's stream may still be merging.
CardTotals::~CardTotals() {
  try {
    merged_->wait();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device has failed, and a worker has reported that.
  }
}

void CardTotals::merge(Stream& stream, std::byte* to, const Box& box, const Operand& left, const Operand& right) const {
  const Index fields = reducer_.fields;
  const auto start_in = [&](const Box& held) { return offset_in(held, box.start) / fields; };
  fx::MergeLayout layout{.count = volume(box.size) / fields,
                         .to_at = start_in(whole_),
                         .left_at = left.data == nullptr ? 0 : start_in(left.held),
                         .right_at = right.data == nullptr ? 0 : start_in(right.held),
                         .has_left = left.data == nullptr ? 0 : 1,
                         .has_right = right.data == nullptr ? 0 : 1};
  const Shape strides = strides_of(whole_);
  for (std::size_t i = box.size.size() - (fields > 1 ? 1 : 0); i-- > 0;) {
    const auto side_of = [&](const Operand& operand) -> fx::MergeLayout::Side {
      if (operand.data == nullptr) return {};
      const Index first = operand.box.start[i] - box.start[i];
      return {strides_of(operand.held)[i] / fields, first, first + operand.box.size[i]};
    };
    if (box.size[i] > 1) layout.axes[layout.rank++] = {box.size[i], strides[i] / fields, side_of(left), side_of(right)};
  }
  launch_with(stream, *kernel_, over_elements(layout.count), to, left.data == nullptr ? to : left.data,
              right.data == nullptr ? to : right.data, layout);
}

void CardTotals::add(Stream& stream, Index tile, const Box& box, const std::byte* data, const Take& spill) {
  const Operand contribution{data, box, box};
  const std::lock_guard lock(mutex_);
  stream.wait_for(*merged_);
  if (reducer_.needs_fixed_order(type_)) {
    add_in_order(stream, tile, contribution, spill);
  } else if (nodes_.empty()) {
    const Node& total = nodes_[{}] = {whole_, spare_buffer(spill)};
    merge(stream, total.data.get(), whole_, {}, contribution);
  } else {
    const Node& total = nodes_.begin()->second;
    merge(stream, total.data.get(), box, operand_of(total), contribution);
  }
  stream.record(*merged_);
}

// As ReductionSink::insert. Two siblings become one in the buffer of that which was here first.
void CardTotals::add_in_order(Stream& stream, Index tile, const Operand& contribution, const Take& spill) {
  Node node{contribution.box, nullptr};
  NodeKey key{0, tile};
  for (; Index{1} << key.first < tiles_; key = {key.first + 1, key.second / 2}) {
    const NodeKey sibling{key.first, key.second ^ 1};
    if (sibling.second << sibling.first >= tiles_) continue;
    const auto found = nodes_.find(sibling);
    if (found == nodes_.end()) break;
    const Operand own = node.data ? operand_of(node) : contribution;
    const Operand other = operand_of(found->second);
    const Box both = enclose(own.box, other.box);
    merge(stream, found->second.data.get(), both, key < sibling ? own : other, key < sibling ? other : own);
    if (node.data) spares_.push_back(std::move(node.data));
    node = {both, std::move(found->second.data)};
    nodes_.erase(found);
  }
  if (!node.data) {
    node.data = spare_buffer(spill);
    merge(stream, node.data.get(), node.box, contribution, {});
  }
  nodes_.emplace(key, std::move(node));
}

// The room runs out only where a rank's tiles start in the middle of the tree. The nodes at that start have siblings
// elsewhere, and must come down in any case.
Buffer CardTotals::spare_buffer(const Take& spill) {
  if (spares_.empty()) {
    const auto first =
        std::ranges::min_element(nodes_, {}, [](const auto& node) { return node.first.second << node.first.first; });
    copy_down(first->first, first->second, spill);
    spares_.push_back(std::move(nodes_.extract(first).mapped().data));
  }
  Buffer buffer = std::move(spares_.back());
  spares_.pop_back();
  return buffer;
}

void CardTotals::copy_down(NodeKey key, const Node& node, const Take& take) {
  Bytes data(node.box.count() * size_of(type_));
  bus_.stream().wait_for(*merged_);
  bus_.download(node.data.get(), whole_, node.box, type_, data.data(), node.box);
  bus_.finish();
  bus_.release();
  take(key, node.box, std::move(data));
}

void CardTotals::copy_down(const Take& take) {
  for (const auto& [key, node] : nodes_) copy_down(key, node, take);
}

void CardTotals::clear() {
  for (auto& entry : nodes_) spares_.push_back(std::move(entry.second.data));
  nodes_.clear();
}

void CardTotals::finish(const Source* earlier, const ReadContext& context, Sink& sink) {
  Node& root = nodes_.begin()->second;
  Operand left;
  bus_.stream().wait_for(*merged_);
  if (earlier != nullptr) {
    bus_.upload(*earlier, whole_, spares_.at(0).get(), whole_, context);
    bus_.check_uploads();
    left = {spares_[0].get(), whole_, whole_};
  }
  merge(bus_.stream(), root.data.get(), whole_, left, operand_of(root));
  CardSink* const card = CardSink::of(sink);
  if (card == nullptr || !card->take(bus_.stream(), 0, whole_, root.data.get(), whole_)) {
    bus_.download(root.data.get(), whole_, whole_, type_, {},
                  [&](const Box& part, const std::byte* data, const Box& held) { sink.write(0, part, data, held); });
  }
  bus_.finish();
}

}  // namespace ferry::detail
