// All of ferry's library. The manual's page is library.md.
#pragma once

#include "ferry/array.hpp"
#include "ferry/buffer.hpp"
#include "ferry/device.hpp"
#include "ferry/dtype.hpp"
#include "ferry/error.hpp"
#include "ferry/expression.hpp"
#include "ferry/interop.hpp"
#include "ferry/job.hpp"
#include "ferry/library.hpp"
#include "ferry/stream.hpp"
#include "ferry/version.hpp"
