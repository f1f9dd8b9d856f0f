// Sources and Sinks whose data is on a GPU. The bus asks each Source and Sink whether it is one of these.
#pragma once

#include "io/sink.hpp"
#include "io/source.hpp"

namespace ferry::detail {

class Stream;

/// A stream on this rank's card, and the way there for what is elsewhere.
class Uploader {
 public:
  virtual ~Uploader() = default;

  [[nodiscard]] virtual Stream& stream() const = 0;
  [[nodiscard]] virtual const ReadContext& context() const = 0;
  /// Brings `box` of any source to its place in the device's buffer `to`, which holds `to_box`.
  virtual void upload(const Source& source, const Box& box, std::byte* to, const Box& to_box) = 0;
  /// Waits for the stream, and throws if an upload has failed.
  virtual void finish() = 0;
};

/// An array of which this rank's card may hold a part. `read` still gives any box to the host.
class CardSource : public Source {
 public:
  using Source::Source;
  /// Null unless `source` is one.
  static const CardSource* of(const Source& source) { return dynamic_cast<const CardSource*>(&source); }

  /// As Uploader::upload. What the card holds is copied within it, and only the rest goes to `uploader`.
  virtual void copy_to(Uploader& uploader, const Box& box, std::byte* to, const Box& to_box) const = 0;
  /// All of it, dense and in C order, if this rank's card has it so. It lasts as long as the source.
  [[nodiscard]] virtual std::byte* whole() const = 0;
};

/// A sink that keeps some tiles on the card of the rank that makes them.
class CardSink : public Sink {
 public:
  static CardSink* of(Sink& sink) { return dynamic_cast<CardSink*>(&sink); }

  /// As `write`, from a buffer on the device and on `stream`, which the caller waits for. False if the tile belongs
  /// elsewhere, and must be given to `write`.
  virtual bool take(Stream& stream, Index tile, const Box& core, const std::byte* data, const Box& data_box) = 0;
};

}  // namespace ferry::detail
