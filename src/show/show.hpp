#pragma once

#include "core/text.hpp"

namespace ferry::detail {

struct ShowRequest {
  std::string file;
  std::string dataset;
  Strings at;  ///< `DIM=INDEX`, where a dim may be an axis's number.
  std::string picture;
  bool overwrite = false;
  std::size_t memory = std::size_t{256} << 20U;
  int threads = 1;
};

/// What `ferry show` prints. It writes the picture, if one is asked for.
std::string show(const ShowRequest& request);

}  // namespace ferry::detail
