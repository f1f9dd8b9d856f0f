#include "run/encoded_outputs.hpp"

#include "bind/output_packing.hpp"
#include "metadata/unpack.hpp"

namespace ferry::detail {
namespace {

std::set<std::string> names_of_bounds(const OutputLayout& layout) {
  std::set<std::string> names;
  const auto add = [&](const Attributes& attributes) {
    for (const char* key : {"bounds", "climatology"}) names.insert(text_of(attributes, key));
  };
  for (const OutputDataset& dataset : layout.datasets) add(dataset.attributes);
  for (const auto& entry : layout.coordinates) add(entry.second.attributes);
  for (const Auxiliary& auxiliary : layout.auxiliaries) add(auxiliary.values.attributes);
  return names;
}

Attributes attributes_in_memory(const Array& output) {
  Attributes attributes = output.spec.attributes;
  if (auto mark = default_mark(output)) attributes.push_back(std::move(*mark));
  return attributes;
}

}  // namespace

void add_default_marks(const Program& program, OutputFile& file) {
  const std::set<std::string> bounds = names_of_bounds(file.layout);
  for (std::size_t i = 0; i < file.arrays.size(); ++i) {
    OutputDataset& dataset = file.layout.datasets[i];
    const std::string name = fs::path(dataset.name).filename();
    if (dataset.dims == Strings{name} || bounds.contains(name)) continue;
    if (auto mark = default_mark(program.arrays[file.arrays[i]])) dataset.attributes.push_back(std::move(*mark));
  }
}

void remove_default_marks(const Program& program, OutputFile& file) {
  for (std::size_t i = 0; i < file.arrays.size(); ++i) {
    if (const auto mark = default_mark(program.arrays[file.arrays[i]]))
      std::erase(file.layout.datasets[i].attributes, *mark);
  }
}

void unpack_in_memory(const Array& output, OutputPlace& place) {
  const SourcePtr stored = borrowed(place.info, place.data->data());
  const SourcePtr values = unpacked(stored, packing_of({.source = stored, .attributes = attributes_in_memory(output)}));
  place.data = std::make_shared<const Bytes>(read_all(*values));
  place.info.type = values->info().type;
}

void note_encoding(const Array& output, const OutputFile& file, const OutputDataset& dataset, OutputPlace& place) {
  const std::optional<Encoding> encoding = encoding_of(output, dataset.attributes);
  if (!encoding || !declares_packing(file.name.value)) return;
  place.is_packed = output.packed_type.has_value();
  if (!place.is_packed) place.mark = to_double(encoding->marks[0]);
}

EncodedOutputs::EncodedOutputs(const Program& program, std::map<ArrayId, Sink*> sinks)
    : program_(program), sinks_(std::move(sinks)) {
  for (ArrayId id = 0; id < program.arrays.size(); ++id) {
    if (program.arrays[id].spec.is_output_in_memory()) add(id, attributes_in_memory(program.arrays[id]));
  }
}

void EncodedOutputs::add(const std::vector<OutputFile>& files) {
  for (const OutputFile& file : files) {
    for (std::size_t i = 0; i < file.arrays.size(); ++i) add(file.arrays[i], file.layout.datasets[i].attributes);
  }
}

void EncodedOutputs::add(ArrayId id, const Attributes& attributes) {
  const std::optional<Encoding> encoding = encoding_of(program_.arrays[id], attributes);
  if (!encoding) return;
  Sink*& sink = sinks_.at(id);
  sink = &encoders_.emplace_back(*sink, *encoding);
  if (encoding->notes_marks) doubtful_.push_back(&encoders_.back());
}

Strings EncodedOutputs::warnings(const World& world) const {
  Strings all;
  for (const EncodingSink* encoder : doubtful_) {
    world.gather([&] { return encoder->warning(); },
                 [&](const World::Texts& texts) {
                   const auto first = std::ranges::find_if(texts, [](std::string_view text) { return !text.empty(); });
                   if (first != texts.end()) all.emplace_back(*first);
                   return std::string();
                 });
  }
  return all;
}

}  // namespace ferry::detail
