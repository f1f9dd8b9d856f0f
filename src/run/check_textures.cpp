#include "run/check_textures.hpp"

#include "compile/locate.hpp"
#include "compile/texture_fetches.hpp"

namespace ferry::detail {
namespace {

// None are known of a cubin, or of source that has functions of its own under the fetches' names.
std::vector<TextureFetch> fetches_of(const Program& program, const Step& step, const Binary& binary,
                                     const BuildContext& context) {
  const Request request = request_for(*step.spec(), program.job_path);
  if (request.language == Language::kPtx) return fetches_in(request.text, binary.entry);
  if (request.language != Language::kCuda) return {};
  try {
    const auto [marked, target] = with_marked_fetches(request, context.target);
    const Binary built = context.cache.build(marked, target, context.cancel);
    return fetches_in(read_file(built.file), built.entry);
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    return {};
  }
}

// Between the two types of 32 bits only the name changes.
bool holds_texels(DType fetched, DType texels) {
  if (is_inexact(fetched) || is_inexact(texels)) return is_inexact(fetched) == is_inexact(texels);
  if (size_of(fetched) == 4 || fetched == texels) return true;
  return size_of(fetched) > size_of(texels) &&
         (kind_of(fetched) == Kind::kSigned || kind_of(texels) == Kind::kUnsigned);
}

// Empty if the fetch suits the texture.
std::string mismatch_of(const TextureFetch& fetch, const Array& array, const Sampling& sampling) {
  const Index dims = std::ssize(array.dims) - (sampling.channels > 1 ? 1 : 0) - (sampling.is_layered ? 1 : 0);
  const std::string function =
      sampling.is_linear_memory ? "tex1Dfetch" : fmt::format("tex{}D{}", dims, sampling.is_layered ? "Layered" : "");
  if (fetch.function != function) {
    return fmt::format("'{}' is a texture for {}, but the kernel fetches it with {}; see its dims, and 'textures'",
                       array.name(), function, fetch.function);
  }
  if (!holds_texels(fetch.type, array.type)) {
    return fmt::format(
        "'{}' is a texture of {}, but the kernel fetches it as {}; change the type of its {}, or give the array "
        "'dtype: {}'{}",
        array.name(), name_of(array.type), name_of(fetch.type), function, name_of(fetch.type),
        is_inexact(fetch.type) ? ". For cudaReadModeNormalizedFloat, also divide it by its integers' largest value"
                               : "");
  }
  if (fetch.components <= sampling.channels * (array.type == DType::kComplex64 ? 2 : 1)) return {};
  return fmt::format("the kernel fetches {0} components at a time; add textures: {{{1}: {{channels: {0}}}}}",
                     fetch.components, array.name());
}

// A kernel may choose among its fetches as it runs, so one that suits a texture is enough.
void check_fetches(const Program& program, const Step& step, const std::vector<TextureFetch>& fetches) {
  for (std::size_t i = 0; i < step.args.size(); ++i) {
    const Argument& argument = step.args[i];
    if (!argument.texture) continue;
    Strings mismatches;
    for (const TextureFetch& fetch : fetches) {
      if (fetch.parameter.value_or(i) == i)
        mismatches.push_back(mismatch_of(fetch, program.arrays[argument.array()->id], *argument.texture));
    }
    if (!mismatches.empty() && std::ranges::count(mismatches, "") == 0) refuse(argument.place, "{}", mismatches[0]);
  }
}

}  // namespace

void check_textures(const Program& program, const std::vector<Binary>& binaries, const BuildContext& context) {
  if (!context.target.is_cuda() || (context.kept != nullptr && context.kept->replaces_files)) return;
  for (StepId id = 0; id < program.steps.size(); ++id) {
    const Step& step = program.steps[id];
    if (std::ranges::any_of(step.args, [](const Argument& argument) { return argument.texture.has_value(); }))
      check_fetches(program, step, fetches_of(program, step, binaries[id], context));
  }
}

}  // namespace ferry::detail
