#include "resume/outputs.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include "cluster/shares.hpp"
#include "formats/format.hpp"
#include "io/raw_array.hpp"
#include "trace/trace.hpp"

namespace ferry::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkDone, lengths, checksums, imported)

namespace {

Strings layouts_of(const std::vector<OutputFile>& files) {
  Strings layouts;
  for (const OutputFile& file : files) {
    for (const OutputDataset& dataset : file.layout.datasets)
      layouts.push_back(fmt::format("{} {} {}", name_of(dataset.info.type), dataset.info.shape, dataset.info.chunk));
  }
  return layouts;
}

}  // namespace

Outputs::Outputs(Lease* lease, const std::optional<Checkpoint>& resumed, std::function<FileVersions()> imported,
                 const Session& session)
    : session_(session),
      world_(session.world()),
      thread_pool_(session.thread_pool()),
      lease_(lease),
      imported_(std::move(imported)),
      run_(resumed ? resumed->run + 1 : 0) {
  if (resumed) work_ = resumed->work;
}

bool Outputs::may_open(const std::vector<OutputFile>& files) const {
  return work_.layouts.empty() || work_.layouts == layouts_of(files);
}

void Outputs::open(const std::vector<OutputFile>& files, const CancelToken& cancel) {
  held_back_bytes_ = held_back_share(session_.machine().host_bytes, files.size());
  const bool resumed = !work_.lengths.empty();
  work_.layouts = layouts_of(files);
  const int restarts = world_.value_on_first([&] { return lease_->restarts(); });
  for (std::size_t number = 0; number < files.size(); ++number) {
    const OutputFile& file = files[number];
    const OutputPaths paths{file.path, restarts};
    const bool is_published = resumed && world_.value_on_first([&] { return !fs::exists(paths.work()); });
    if (is_published) continue;
    OutputLayout layout = file.layout;
    if (lease_ != nullptr) layout.provenance = lease_->begun_with();
    Entry& entry = entries_.emplace_back();
    entry.file = &file;
    entry.number = number;
    entry.work = paths.work();
    entry.writer = file.format->writer(paths, layout.datasets);
    const auto numbers = unpack<std::size_t>(world_.on_first([&] {
      const OutputWriter::Start start =
          resumed ? entry.writer->restore(work_.lengths.at(number), cancel) : entry.writer->create(layout);
      return pack(std::vector{start.size}) + pack(start.offsets);
    }));
    open(entry, {numbers.front(), {numbers.begin() + 1, numbers.end()}});
    if (!resumed && entry.writer->wants_checksums()) work_.checksums[number].resize(file.arrays.size());
    for (std::size_t i = 0; i < file.arrays.size(); ++i) {
      Sink& sink = entry.writer->sink(i);
      sinks_[file.arrays[i]] =
          work_.checksums.contains(number) ? &entry.summing.emplace_back(sink, layout.datasets[i].info) : &sink;
    }
  }
}

void Outputs::open(Entry& entry, const OutputWriter::Start& start) const {
  if (entry.writer->appends()) entry.end.emplace(world_, start.size);
  world_.agree([&] {
    if (!world_.is_first()) check_is_shared(entry.work, "an output must be on a file system that all ranks share");
    entry.writer->open(start, {world_.rank(), run_, world_.spans_nodes(), thread_pool_, held_back_bytes_,
                               [&entry](std::size_t bytes) { return entry.end->add(bytes); }});
  });
}

void Outputs::gather_work(bool syncs) {
  const auto tell_mine = [&] {
    WorkDone mine{.imported = imported_()};
    for (Entry& entry : entries_) {
      if (syncs) mine.lengths[entry.number] = entry.writer->sync();
      for (SummingSink& sink : entry.summing) mine.checksums[entry.number].push_back(sink.take());
    }
    std::string bytes;
    nlohmann::json::to_cbor(mine, bytes);
    return bytes;
  };
  world_.gather(tell_mine, [&](const World::Texts& texts) {
    check_files_are_ours();
    for (const std::string_view text : texts) {
      const auto theirs = nlohmann::json::from_cbor(text).get<WorkDone>();
      for (const auto& [number, lengths] : theirs.lengths) {
        for (const auto& [suffix, length] : lengths) work_.lengths[number][suffix] = length;
      }
      for (const auto& [number, sums] : theirs.checksums) {
        for (std::size_t i = 0; i < sums.size(); ++i) work_.checksums.at(number).at(i) += sums[i];
      }
      for (const auto& [file, version] : theirs.imported) {
        if (std::string& known = work_.imported.try_emplace(file, version).first->second; known != version)
          known.clear();
      }
    }
    for (Entry& entry : entries_) {
      if (syncs) entry.writer->measure(work_.lengths[entry.number]);
    }
    return std::string();
  });
}

WorkDone Outputs::sync() {
  gather_work(true);
  return work_;
}

bool Outputs::encode_pieces(OutputWriter& writer, const std::function<bool()>& is_due) {
  world_.agree([&] { writer.flush(); });
  const std::string bytes = world_.on_first([&] { return pack(writer.missing_chunks()); });
  if (bytes.empty()) return true;
  std::atomic<Index> left = 0;
  world_.agree([&] {
    const TileRange share = share_of(world_.rank(), world_.size(), static_cast<Index>(bytes.size() / sizeof(ChunkId)));
    const auto mine =
        unpack<ChunkId>(std::string_view(bytes).substr(share.first * sizeof(ChunkId), share.size() * sizeof(ChunkId)));
    thread_pool_.for_each(mine.size(), [&](std::size_t i) {
      if (i > 0 && is_due()) {
        ++left;
      } else {
        writer.encode(mine[i]);
      }
    });
    writer.flush();
  });
  return world_.min(-left) == 0;
}

bool Outputs::encode_pieces(const std::function<bool()>& is_due) {
  const trace::Span span([&] { return trace::Label{"finish the outputs"}; });
  return std::ranges::all_of(entries_, [&](Entry& entry) {
    return entry.is_encoded = entry.is_encoded || !entry.writer->has_chunks() || encode_pieces(*entry.writer, is_due);
  });
}

void Outputs::check_files_are_ours() const {
  for (const Entry& entry : entries_) {
    if (!entry.writer->is_in_place()) fail("'{}' was removed or replaced while this run wrote it", entry.work.string());
  }
}

void Outputs::publish() {
  const trace::Span span([&] { return trace::Label{"finish the outputs"}; });
  const auto check = [&] {
    if (lease_ != nullptr) lease_->check();
    check_files_are_ours();
  };
  gather_work(false);
  world_.agree([&] {
    check();
    const std::optional<Provenance> amended = lease_ != nullptr ? lease_->amended(work_.imported) : std::nullopt;
    const Provenance begun = lease_ != nullptr ? lease_->begun_with() : Provenance{};
    for (Entry& entry : entries_) {
      OutputLayout layout = entry.file->layout;
      layout.provenance = amended.value_or(begun);
      entry.writer->complete({layout, amended.has_value(), begun.fingerprint, work_.checksums[entry.number]});
    }
  });
  world_.agree([&] {
    if (!world_.is_first()) return;
    check();
    for (const Entry& entry : entries_) lease_->check_may_replace(entry.number);
    for (const Entry& entry : entries_) {
      entry.writer->publish();
      lease_->note_published(entry.number);
    }
  });
}

}  // namespace ferry::detail
