// Fourier transforms, and their frequencies.
#include "ops/libraries/fft.hpp"
#include "ops/value.hpp"

namespace ferry::detail::ops {
namespace {

Index transform_length(const Transform& transform, const Dim& signal, const Dim& spectrum) {
  const Index least = transform.bins(signal.size);
  if (signal.size == 0) fail("{} needs at least one element, and '{}' is empty", transform.name, signal.name);
  if (spectrum.size < least) {
    fail("'{}' has the size {}, and {} needs at least {} for the {} of '{}'", spectrum.name, spectrum.size,
         transform.name, least, signal.size, signal.name);
  }
  return !transform.is_real ? spectrum.size : spectrum.size == least ? signal.size : 2 * (spectrum.size - 1);
}

/// One dim of a transform.
struct Along {
  Transform transform;
  DType type;  ///< Of the spectrum.
  DimId from;
  DimId to;
  DimId padded;  ///< The signal, at the length of the transform.

  [[nodiscard]] DType result_type() const { return transform.is_inverse ? transform.signal_type(type) : type; }
};

// The CPU takes the operand in the order that it has.
TermId strided(Graph& graph, TermId value, const Along& along) {
  const Dims order = graph.natural_order({value});
  const auto place = std::ranges::find(order, along.from);
  const Dims outer(order.begin(), place);
  const Dims inner(place + 1, order.end());
  const Index length = graph.size_of({along.padded});
  const Index lines =
      std::min({Index{16}, graph.size_of(inner), std::min(graph.most_together(), Index{1} << 19U) / length});
  const DimId room =
      graph.hidden_dim(strided_fft_room(along.transform.bins(length), std::max<Index>(1, lines), along.type));
  const ArrayId input = graph.stored(value, order);
  const std::vector outputs{graph.temporary(along.result_type(), joined(joined(outer, {along.to}), inner)),
                            graph.temporary(along.type, {room})};
  const auto make = [=](Device&) { return make_strided_fft(along.transform, along.type); };
  graph.call(library_step({along.transform.name, along.type, make}, outputs, {input},
                          {outer, inner, {along.from}, {along.to}, {along.padded}, {room}}, joined(outer, inner)));
  return graph.load(outputs[0]);
}

// The routine gets the result, a workspace for the padded signal, one for the spectrum, and the operand.
TermId by_rows(Graph& graph, TermId value, const Dims& rows, const Along& along) {
  const Transform transform = along.transform;
  const DType type = along.type;
  const auto [signal, spectrum] =
      transform.is_inverse ? std::pair(along.to, along.from) : std::pair(along.from, along.to);
  const Index length = graph.size_of({along.padded});
  if (transform.is_inverse && transform.is_real) {
    // NumPy ignores the imaginary parts that a real signal's spectrum cannot have. For cuFFT they must be zero.
    const Value twice = index_along(graph, along.from) * 2;
    const Value whole = size_value(graph, {along.padded});
    // A remainder is expensive enough to be stored, in a pass of its own.
    const TermId is_complex_bin = graph.program().revision >= 3 ? (twice > 0) & (twice < whole) : twice % whole;
    value = apply(graph, "where", {is_complex_bin, value, apply(graph, "real", {value})});
  }
  const Dims padded = joined(rows, {along.padded});
  const ArrayId input = graph.stored(value, joined(rows, {along.from}));
  const std::vector outputs{graph.temporary(along.result_type(), joined(rows, {along.to})),
                            graph.temporary(transform.signal_type(type), padded),
                            graph.temporary(type, transform.is_inverse ? joined(rows, {spectrum}) : rows)};
  const auto make = [=](Device& device) {
    return device.target().is_cuda() ? make_cuda_fft(transform, type, device) : make_host_fft(transform, type);
  };
  graph.call(library_step({transform.name,
                           type,
                           make,
                           {0, padded, workspace_per_element(length, type), kMaxFftWorkspace},
                           graph.target().is_gpu},
                          outputs, {input}, {rows, {signal}, {along.padded}, {spectrum}}, rows));
  return graph.load(outputs[0]);
}

TermId transformed(const Transform& transform, Graph& graph, TermId value, DimId from, DimId to) {
  const Term& operand = graph[value];
  if (to != from && contains(operand.dims, to))
    fail("the value has the dim '{}' already", graph.program().dims[to].name);
  if (transform.is_real && !transform.is_inverse && is_complex(operand.type))
    fail("rfft does not take {}; use fft", name_of(operand.type));
  const auto [signal, spectrum] = transform.is_inverse ? std::pair(to, from) : std::pair(from, to);
  const Index length = transform_length(transform, graph.program().dims[signal], graph.program().dims[spectrum]);
  const DType type = is_inexact(operand.type) ? promote(operand.type, DType::kComplex64) : DType::kComplex128;
  Dims dims = operand.dims;
  std::ranges::replace(dims, from, to);

  value = cast(graph, value, transform.is_inverse ? type : transform.signal_type(type));
  const Along along{transform, type, from, to, graph.hidden_dim(length)};
  if (!graph.target().is_gpu && graph.program().revision >= 3 && graph.fits({along.padded}))
    return graph.reordered(strided(graph, value, along), dims);
  const TermId result = graph.reordered(by_rows(graph, value, without(operand.dims, {from}), along), dims);
  if (!transform.is_inverse) return result;
  return apply(graph, "multiply", {result, python_number(graph, 1.0 / static_cast<double>(length), false)});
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
    const Transform complex{transform.is_inverse ? "ifft" : "fft", transform.is_inverse, false};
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
  for (const Transform transform :
       {Transform{"fft", false, false}, {"ifft", true, false}, {"rfft", false, true}, {"irfft", true, true}}) {
    registry.push_back({.name = transform.name,
                        .usage = fmt::format("{}(x, DIM, NEW_DIM)", transform.name),
                        .build = [transform](const OpCall& call) { return along_dims(transform, call); },
                        .lines_up_unnamed = true});
  }
  registry.push_back({"fftfreq", "fftfreq(DIM)", fftfreq});
  registry.push_back({"rfftfreq", "rfftfreq(BINS, SIGNAL_DIM)", rfftfreq});
}

}  // namespace ferry::detail::ops
