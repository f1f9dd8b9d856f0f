#include "program/call.hpp"

#include <cmath>
#include "core/checked.hpp"
#include "program/argument_rules.hpp"

namespace ferry::detail {
namespace {

bool uses_scalars(const Program& program, const Expr& expr) {
  bool found = false;
  for_each_name(expr.root, [&](const ExprNode& node) { found = found || scalar_named(program, node).has_value(); });
  return found;
}

Element value_for(const Step& step, std::size_t index, const Expr& expr, const Number& number) {
  const Parameter& parameter = step.args[index].parameter;
  const DType type = number_type_of(parameter);
  if (const auto element = to_element(number, type)) return *element;
  const std::string text = to_string(number);
  const char* hint = "";
  if (!is_inexact(type) && !to_integer(number)) {
    hint = expr.source.find('/') != std::string::npos ? "; '//' divides and rounds down" : "; it takes a whole number";
  } else if (!is_inexact(type) && size_of(type) < 8 && to_double(number) > 0) {
    hint = "; use a wider type, such as 'long long', or smaller tiles";
  }
  refuse(expr.place, "{}{} does not fit parameter {} of {}, which is '{}'{}",
         expr.source == text ? "" : expr.source + " = ", text, index + 1, step.spec()->kernel.value, parameter.spelling,
         hint);
}

// Of the numbers that ferry itself passes.
std::optional<Element> own_value(const Program& program, const Step& step, const Argument& argument,
                                 const Region& region) {
  if (const auto* number = std::get_if<Number>(&argument.value))
    return to_element(*number, checked(argument.parameter.type));
  if (const auto* offset = std::get_if<TileOffset>(&argument.value))
    return to_element(Integer{region.start(offset->dim)}, DType::kInt64);
  const auto* length = std::get_if<TileLength>(&argument.value);
  if (length == nullptr) return std::nullopt;
  const Index count = length_in(program, region, length->dims);
  if (count <= INT32_MAX) return to_element(Integer{count}, DType::kInt32);
  const bool is_fixed = std::ranges::any_of(length->dims, [&](DimId dim) { return program.tile.contains(dim); });
  refuse(step.place, "{} would take {} elements at once, along {}, and can take fewer than 2^31{}", step.label, count,
         program.names_of(length->dims), is_fixed ? "; use a smaller tile" : "");
}

void check_texture(const Program& program, const Argument& argument, const Region& region) {
  const Array& array = program.arrays[argument.array()->id];
  Shape shape = argument.array()->is_whole() ? array.shape : array.box_in(region).size;
  if (const int channels = checked(argument.texture).channels;
      channels > 1 &&
      (checked(argument.texture).is_linear_memory ? shape.back() % channels != 0 : shape.back() != channels)) {
    refuse(argument.place, "the texture '{}' has {} channels, but a tile of it has {} along its last dim", array.name(),
           channels, shape.back());
  }
  shape = texels_of(shape, checked(argument.texture));
  const Shape limits = checked(argument.texture).is_linear_memory
                           ? Shape{kMostInLinearTexture}
                           : texture_limits(shape.size(), checked(argument.texture));
  if (!std::ranges::equal(shape, limits, std::less_equal())) {
    refuse(argument.place, "the texture '{}' would have the shape ({}), and can have at most ({}); split the step",
           array.name(), fmt::join(shape, ", "), fmt::join(limits, ", "));
  }
}

Launch launch_of(const Program& program, const GeneratedKernel& kernel, const Region& region) {
  const GeneratedKernel::Threads& threads = kernel.threads;
  const Index wanted = ceil_div(length_in(program, region, threads.dims), threads.each) * threads.times;
  return {.extent = {std::clamp(wanted, threads.least, threads.most), 1, 1},
          .block = Dim3{threads.block, 1, 1},
          .shared_bytes = kernel.shared_bytes};
}

Launch launch_of(const KernelSpec& spec, const Lookup& lookup, const std::function<bool(const Expr&)>& is_known) {
  Launch launch;
  launch.in_blocks = spec.threads.empty();
  const std::vector<Expr>& extent = launch.in_blocks ? spec.grid : spec.threads;
  for (std::size_t i = 0; i < extent.size(); ++i) {
    // Rounded up, so that `n / 4` covers n. `w - 2` of a narrow tile is no threads.
    const double count = is_known(extent[i]) ? std::ceil(to_double(evaluate(extent[i], lookup))) : 1;
    if (std::isnan(count)) refuse(extent[i].place, "a number of threads cannot be NaN");
    launch.extent.at(i) = static_cast<Index>(std::clamp(count, 0.0, 0x1p60));
  }
  if (!spec.block.empty()) launch.block = {1, 1, 1};
  for (std::size_t i = 0; i < spec.block.size(); ++i) {
    if (is_known(spec.block[i]))
      checked(launch.block).at(i) = evaluate_count(spec.block[i], lookup, "a block's length", 1);
  }
  if (spec.shared && is_known(*spec.shared)) launch.shared_bytes = evaluate_count(*spec.shared, lookup, "'shared'");
  blame(spec.block.empty() ? extent[0].place : spec.block[0].place, [&] { return geometry_of(launch); });
  return launch;
}

}  // namespace

Index length_in(const Program& program, const Region& region, const Dims& dims) {
  Index count = 1;
  for (const DimId dim : dims) count = capped_product(count, region.length(dim, program.dims[dim].size));
  return count;
}

Call evaluate_call(const Program& program, const Step& step, const Region& region, const Scalars* scalars) {
  const Lookup lookup =
      step.spec() == nullptr ? Lookup() : scope_of(program, region, scalars);  // Only users write any.
  const auto is_known = [&](const Expr& expr) { return scalars != nullptr || !uses_scalars(program, expr); };
  Call call;
  call.values.resize(step.args.size());
  for (std::size_t i = 0; i < step.args.size(); ++i) {
    const Argument& argument = step.args[i];
    if (argument.texture) check_texture(program, argument, region);
    if (const auto* element = std::get_if<ElementArgument>(&argument.value)) {
      if (scalars != nullptr) call.values[i] = scalars->at(element->id);
    } else if (const auto* expr = std::get_if<Expr>(&argument.value)) {
      if (is_known(*expr)) call.values[i] = value_for(step, i, *expr, evaluate(*expr, lookup));
    } else {
      call.values[i] = own_value(program, step, argument, region).value_or(Element{});
    }
  }
  if (const auto* kernel = step.as<UserKernel>()) call.launch = launch_of(kernel->spec, lookup, is_known);
  if (const auto* kernel = step.as<GeneratedKernel>()) call.launch = launch_of(program, *kernel, region);
  return call;
}

}  // namespace ferry::detail
