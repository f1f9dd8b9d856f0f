// Fourier transforms, and their frequencies.
#include "ops/libraries/fft.hpp"
#include "lower/lowering.hpp"
#include "ops/value.hpp"

namespace ferry::detail::ops {
namespace {

constexpr std::array kTransforms{Transform{"fft", false, false}, Transform{"ifft", true, false},
                                 Transform{"rfft", false, true}, Transform{"irfft", true, true}};

Index transform_length(const Transform& transform, const Dim& signal, const Dim& spectrum) {
  const Index least = transform.bins(signal.size);
  if (signal.size == 0) fail("{} needs at least one element, and '{}' is empty", transform.name, signal.name);
  if (spectrum.size < least) {
    fail("'{}' has the size {}, and {} needs at least {} for the {} of '{}'", spectrum.name, spectrum.size,
         transform.name, least, signal.size, signal.name);
  }
  return !transform.is_real ? spectrum.size : spectrum.size == least ? signal.size : 2 * (spectrum.size - 1);
}

/// A node, which transforms its operand along one dim. That is in `dims`, and the new one in `into`. Its `numbers` are
/// the transform's length and its place in kTransforms, and its `type` is the spectrum's.
struct Along {
  explicit Along(const Site& site)
      : length(site.attributes.numbers[0]),
        transform(kTransforms.at(static_cast<std::size_t>(site.attributes.numbers[1]))),
        type(site.attributes.type.value_or(DType::kComplex128)),
        result_type(site.node.results[0].type),
        from(site.attributes.dims[0]),
        to(site.attributes.into[0]) {}

  /// The signal, at the length of the transform.
  [[nodiscard]] DimId padded(Graph& graph) const {
    return graph.hidden_dim(
        length, "the transform along " + graph.program().dims[transform.is_inverse ? to : from].shown_name());
  }

  Index length;
  Transform transform;
  DType type;
  DType result_type;
  DimId from;
  DimId to;
};

// The usual count for an FFT is 5 n log2 n, and half of that for a real signal.
Arithmetic arithmetic_of_lines(const Along& along, Dims lines) {
  const auto length = static_cast<double>(std::max<Index>(along.length, 1));
  return Arithmetic::of(std::move(lines), along.type, (along.transform.is_real ? 2.5 : 5) * length * std::log2(length));
}

// It takes the operand in the order that it has, a few lines at a time.
Terms transform_strided(const Site& site) {
  constexpr Index kMostLines = 16;
  constexpr Index kCachedElements = Index{1} << 19U;
  Graph& graph = site.graph;
  const Along along(site);
  const Dims order = site.lowering.natural_order(site.operands);
  const auto place = std::ranges::find(order, along.from);
  const Dims outer(order.begin(), place);
  const Dims inner(place + 1, order.end());
  const Index lines = std::min({kMostLines, graph.size_of(inner),
                                std::min(site.machine.budget.elements_together(), kCachedElements) / along.length});
  const DimId room =
      graph.hidden_dim(strided_fft_room(along.transform.bins(along.length), std::max<Index>(1, lines), along.type),
                       "a transform's workspace");
  const ArrayId input = site.lowering.stored(site.operands[0], order);
  const std::vector outputs{
      graph.temporary(along.result_type, joined(joined(outer, {along.to}), inner), "the transform"),
      graph.temporary(along.type, {room}, "a transform's workspace")};
  const auto make = [=](Device&) { return make_strided_fft(along.transform, along.type); };
  Step step =
      library_step({along.transform.name, along.type, make}, outputs, {input},
                   {outer, inner, {along.from}, {along.to}, {along.padded(graph)}, {room}}, joined(outer, inner));
  step.arithmetic = arithmetic_of_lines(along, joined(outer, inner));
  site.lowering.call(std::move(step));
  return {graph.load(outputs[0])};
}

// The routine gets the result, a workspace for the padded signal, one for the spectrum, and the operand.
Terms transform_rows(const Site& site) {
  Graph& graph = site.graph;
  const Along along(site);
  const Transform transform = along.transform;
  const DType type = along.type;
  const DimId line = along.padded(graph);
  TermId value = site.operands[0];
  const Dims rows = without(graph[value].dims, {along.from});
  const auto [signal, spectrum] =
      transform.is_inverse ? std::pair(along.to, along.from) : std::pair(along.from, along.to);
  if (transform.is_inverse && transform.is_real) {
    // NumPy ignores the imaginary parts that a real signal's spectrum cannot have. For cuFFT they must be zero.
    const Value twice = index_along(graph, along.from) * 2;
    const TermId is_complex_bin = (twice > 0) & (twice < size_value(graph, {line}));
    value = apply(graph, "where", {is_complex_bin, value, apply(graph, "real", {value})});
  }
  const Dims padded = joined(rows, {line});
  const ArrayId input = site.lowering.stored(value, joined(rows, {along.from}));
  const std::vector outputs{
      graph.temporary(along.result_type, joined(rows, {along.to}), "the transform"),
      graph.temporary(transform.signal_type(type), padded, "a transform's workspace"),
      graph.temporary(type, transform.is_inverse ? joined(rows, {spectrum}) : rows, "a transform's workspace")};
  const auto make = [=](Device& device) {
    return device.target().is_cuda() ? make_cuda_fft(transform, type, device) : make_host_fft(transform, type);
  };
  Step step = library_step({transform.name,
                            type,
                            make,
                            {0, padded, workspace_per_element(along.length, type), kMaxFftWorkspace},
                            site.machine.is_gpu()},
                           outputs, {input}, {rows, {signal}, {line}, {spectrum}}, rows);
  step.arithmetic = arithmetic_of_lines(along, rows);
  site.lowering.call(std::move(step));
  const TermId result = graph.load(outputs[0]);
  if (!transform.is_inverse) return {result};
  return {apply(graph, "multiply", {result, python_number(graph, 1.0 / static_cast<double>(along.length), false)})};
}

TileNeeds needs_of_transform(const Site& site) { return {.elements = Along(site).length}; }

// Whole rows cost a copy that transposes them, and another that pads them.
Work work_of_rows(const Site& site) { return site.sweep(6 * site.bytes_of(site.operands[0])); }

const HeavyPrimitive& fft_primitive() {
  static const HeavyPrimitive primitive{
      "FFT",
      {{.name = "lines through a small buffer",
        .devices = Devices::kCpu,
        .needs = needs_of_transform,
        .work = [](const Site& site) { return site.sweep(2 * site.bytes_of(site.operands[0])); },
        .lower = transform_strided},
       {.name = "whole rows",
        .devices = Devices::kCpu,
        .needs = needs_of_transform,
        .work = work_of_rows,
        .lower = transform_rows},
       {.name = "cuFFT",
        .devices = Devices::kGpu,
        .needs = needs_of_transform,
        .work = work_of_rows,
        .lower = transform_rows}}};
  return primitive;
}

TermId transformed(const Transform& transform, Graph& graph, TermId value, DimId from, DimId to) {
  const Term& operand = graph[value];
  if (to != from && contains(operand.dims, to))
    fail("the value has the dim '{}' already", graph.program().dims[to].shown_name());
  if (transform.is_real && !transform.is_inverse && is_complex(operand.type))
    fail("rfft does not take {}; use fft", name_of(operand.type));
  const auto [signal, spectrum] = transform.is_inverse ? std::pair(to, from) : std::pair(from, to);
  const Index length = transform_length(transform, graph.program().dims[signal], graph.program().dims[spectrum]);
  const DType type = is_inexact(operand.type) ? promote(operand.type, DType::kComplex64) : DType::kComplex128;
  Dims dims = operand.dims;
  std::ranges::replace(dims, from, to);

  value = cast(graph, value, transform.is_inverse ? type : transform.signal_type(type));
  const Index kind = (transform.is_real ? 2 : 0) + (transform.is_inverse ? 1 : 0);
  return graph.add_node({&fft_primitive(),
                         {value},
                         {.dims = {from}, .into = {to}, .numbers = {length, kind}, .type = type},
                         {{transform.is_inverse ? transform.signal_type(type) : type, dims}}})[0];
}

// One dim at a time. The real transform is along the last, and is next to the real signal.
TermId along_dims(const Transform& transform, const OpCall& call) {
  call.expect(3, 3);
  TermId value = call.value(call.operands[0]);
  const std::span<const Operand> from = call.operands[1].as_tuple();
  const std::span<const Operand> to = call.operands[2].as_tuple();
  if (from.size() != to.size())
    call.operands[2].refuse(fmt::format("{} needs as many new dims as it transforms", transform.name));
  Dims done;
  for (std::size_t count = 0; count < from.size(); ++count) {
    const std::size_t i = transform.is_inverse ? count : from.size() - 1 - count;
    const DimId dim = call.dim_of(value, from[i]);
    if (contains(done, dim)) from[i].refuse(fmt::format("'{}' appears twice", from[i].name));
    const Transform& complex = kTransforms.at(transform.is_inverse ? 1 : 0);
    const Transform& one = i + 1 == from.size() ? transform : complex;
    value = transformed(one, call.graph, value, dim, done.emplace_back(call.dim(to[i])));
  }
  return value;
}

TermId fftfreq(const OpCall& call) {
  call.expect(1, 1);
  const DimId dim = call.dim(call.operands[0]);
  const Value bin = index_along(call.graph, dim);
  const Value length = size_value(call.graph, {dim});
  return (bin * 2 < length).choose(bin, bin - length) * length.as(DType::kFloat64).call("power", -1);
}

TermId rfftfreq(const OpCall& call) {
  call.expect(2, 2);
  const DimId bins = call.dim(call.operands[0]);
  const std::vector<Dim>& dims = call.graph.program().dims;
  const Index length = transform_length({"rfftfreq", false, true}, dims[call.dim(call.operands[1])], dims[bins]);
  return index_along(call.graph, bins) *
         Value(call.graph, python_number(call.graph, 1.0 / static_cast<double>(length), false));
}

}  // namespace

void add_fft(Registry& registry) {
  for (const Transform& transform : kTransforms) {
    registry.push_back({.name = transform.name,
                        .usage = fmt::format("{}(x, DIM, NEW_DIM)", transform.name),
                        .build = [transform](const OpCall& call) { return along_dims(transform, call); },
                        .lines_up_unnamed = true});
  }
  registry.push_back({"fftfreq", "fftfreq(DIM)", fftfreq});
  registry.push_back({"rfftfreq", "rfftfreq(BINS, SIGNAL_DIM)", rfftfreq});
}

}  // namespace ferry::detail::ops
