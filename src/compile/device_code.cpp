#include "compile/device_code.hpp"

#include <set>
#include <span>

#include "compile/source_text.hpp"
#include "compile/tokens.hpp"

namespace ferry::detail {
namespace {

using Tokens = std::span<const Token>;
using Words = std::set<std::string_view>;

bool is_among(std::string_view word, std::string_view list) {
  for (std::size_t at = 0; (at = list.find(word, at)) != std::string_view::npos; ++at) {
    if ((at == 0 || list[at - 1] == ' ') && (at + word.size() == list.size() || list[at + word.size()] == ' '))
      return true;
  }
  return false;
}

// Those that a kernel may need. The rest of the C library's is in the preludes.
bool is_header_for_devices(const std::string& name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return is_among(name,
                  "algorithm array cassert cfloat climits cmath complex cstddef cstdint cstdio cstdlib cstring "
                  "functional limits tuple "
                  "type_traits utility cuComplex.h cuda_bf16.h cuda_fp16.h cuda_fp8.h cuda_pipeline.h curand_kernel.h "
                  "math_constants.h mma.h "
                  "cub/cub.cuh cupy/complex.cuh thrust/complex.h random.cuh") ||
         starts("cooperative_groups") || starts("cuda/") || starts("cub/block/") || starts("cub/warp/") ||
         starts("cub/thread/");
}

// Any other that is not found must be an error, since its macros might have changed the kernel.
bool is_header_for_hosts(const std::string& name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  std::error_code missing;
  return name.find('.') == std::string::npos || fs::exists("/usr/include/" + name, missing) ||
         is_among(name,
                  "cuda.h cufft.h cusparse.h curand.h cudnn.h nccl.h nvToolsExt.h float.h stddef.h stdarg.h stdbool.h "
                  "immintrin.h omp.h mpi.h mex.h matrix.h Python.h helper_cuda.h helper_functions.h helper_timer.h") ||
         std::ranges::any_of(split("cuda_runtime cuda_profiler cublas cusolver device_launch thrust/ cub/ nvtx3/ sys/ "
                                   "bits/ GL/ boost/ pybind11/ torch/ ATen/ c10/",
                                   " "),
                             starts);
}

/// Puts a source's own headers into it, each once.
class Flattener {
 public:
  explicit Flattener(const Request& request) {
    folders_.push_back(source_folder(request));
    for (const std::string& flag : request.flags) {
      if (flag.starts_with("-I")) folders_.emplace_back(flag.substr(2));
    }
  }

  std::string flattened(std::string_view text, const Place& origin) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::string result;
    const char* copied = text.data();
    for (const Token& token : tokens_of(text)) {
      if (token.kind != Token::Kind::kDirective) continue;
      const Strings words = split(token.text, "# \t\r\"<>");
      if (words.size() < 2 || (words[0] != "include" && (words[0] != "pragma" || words[1] != "once"))) continue;
      const std::size_t open = token.text.find_first_of("\"<");
      if (words[0] == "include" && open == std::string_view::npos) continue;
      result.append(std::exchange(copied, token.text.end()), token.text.begin());
      if (words[0] == "include") result += included(split(token.text.substr(open), "\"<>")[0], origin, token.text);
      result +=
          line_mark(std::max(origin.line, 1) + static_cast<int>(std::count(text.begin(), copied, '\n')), origin.file);
    }
    return result.append(copied, text.end());
  }

 private:
  std::string included(const std::string& name, const Place& from, std::string_view directive) {
    std::vector<fs::path> folders = folders_;
    folders.insert(folders.begin(), fs::absolute(from.file).parent_path());
    for (const fs::path& folder : folders) {
      std::error_code missing;
      const fs::path path = folder / name;
      if (!fs::is_regular_file(path, missing) || fs::exists(folder / "cuda_runtime.h", missing)) continue;
      const std::string text = read_file(path);
      // One with a guard comes again, since its first place may be in a branch that is not taken.
      const int most = text.find("pragma once") == std::string::npos ? 4 : 1;
      if (open_.contains(true_path(path)) || ++counts_[true_path(path)] > most) return {};
      open_.insert(true_path(path));
      const std::string inner = line_mark(1, path.string()) + flattened(text, {path});
      open_.erase(true_path(path));
      return inner;
    }
    return std::string(is_header_for_devices(name) || !is_header_for_hosts(name) ? directive : "");
  }

  std::vector<fs::path> folders_;
  std::set<fs::path> open_;
  std::map<fs::path, int> counts_;
};

bool has(Tokens tokens, std::string_view list) {
  return std::ranges::any_of(tokens, [&](const Token& token) { return is_among(token.text, list); });
}

bool is_for_devices(Tokens tokens) { return has(tokens, "__device__ __global__ __constant__ __shared__ __managed__"); }

bool is_for_the_host(Tokens tokens) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view word = tokens[i].text;
    const bool is_call = i + 1 < tokens.size() && tokens[i + 1].text == "(";
    const bool is_of_library = i > 2 && tokens[i - 1].text == ":" && is_among(tokens[i - 3].text, "std thrust");
    if (is_among(word,
                 "<<< throw cout cerr stderr ostream FILE argv timeval timespec cudaError_t cudaPitchedPtr cudaExtent "
                 "cudaArray cudaArray_t cudaEvent_t cudaDeviceProp") ||
        (is_call && is_among(word, "exit atoi atof srand fopen getenv")) ||
        (is_call && word.size() > 4 && word.starts_with("cuda") && std::isupper(word[4]) != 0) ||
        (is_of_library &&
         is_among(
             word,
             "vector string map unordered_map set unique_ptr shared_ptr chrono mt19937 device_vector host_vector")))
      return true;
  }
  return false;
}

// The token after the bracket that closes the one at `at`.
std::size_t after_group(Tokens tokens, std::size_t at) {
  for (int depth = 0; at < tokens.size();) {
    const std::string_view text = tokens[at++].text;
    depth += is_among(text, "( [ {") ? 1 : is_among(text, ") ] }") ? -1 : 0;
    if (depth <= 0) break;
  }
  return at;
}

/// A declaration in a namespace or in a class.
struct Item {
  Tokens tokens;
  Tokens head;  ///< Up to its braces.
  Tokens body;  ///< Inside them.
  bool is_function = false;
  Words names;  ///< What it may declare. It is always kept if there are none.
};

bool is_macro_call(Tokens tokens, std::size_t at) {
  if (at + 1 >= tokens.size() || tokens[at + 1].text != "(" ||
      std::ranges::any_of(tokens[at].text, [](char c) { return c >= 'a' && c <= 'z'; }))
    return false;
  const std::size_t next = after_group(tokens, at + 1);
  return next == tokens.size() ||
         (tokens[next].kind == Token::Kind::kWord &&
          std::find(tokens[next - 1].text.begin(), tokens[next].text.begin(), '\n') != tokens[next].text.begin());
}

Item read_item(Tokens tokens) {
  Item item;
  if (is_macro_call(tokens, 0)) return {tokens.first(after_group(tokens, 1))};
  bool has_parameters = false;
  bool has_value = false;
  int angles = 0;  // Of a template's parameters or arguments.
  std::size_t at = 0;
  const auto name_before = [&] {
    if (at > 0 && tokens[at - 1].kind == Token::Kind::kWord) item.names.insert(tokens[at - 1].text);
  };
  for (; at < tokens.size() && tokens[at].text != ";" && tokens[at].text != "}" && !item.is_function;) {
    const std::string_view text = tokens[at].text;
    const bool is_operator = has(tokens.first(at).last(std::min<std::size_t>(at, 3)), "operator");
    if (!has_value && !is_operator && !has_parameters && (text == "<" || text == ">")) {
      if (text == "<" && angles == 0 && at > 1 && is_among(tokens[at - 2].text, "struct class void")) name_before();
      angles += text == "<" ? 1 : -1;
    }
    const bool is_attribute =
        at > 0 &&
        is_among(tokens[at - 1].text,
                 "__launch_bounds__ __attribute__ __align__ alignas decltype __declspec __maxnreg__ __cluster_dims__");
    const bool is_outer = angles == 0 && !is_attribute;
    if (is_outer && !has_value && !has_parameters && is_among(text, "( [ { = , :")) name_before();
    if (is_outer && text == "(" && !has_value) has_parameters = true;
    if (is_outer && !is_operator && is_among(text, "= ,") && !has_parameters) has_value = text == "=";
    const std::size_t next = is_among(text, "( [ {") ? after_group(tokens, at) : at + 1;
    // A constructor's initialisers may have braces too.
    if (text == "{" && (next == tokens.size() || !is_among(tokens[next].text, ", {") || !has_parameters)) {
      item.head = tokens.first(at);
      item.body = tokens.subspan(at + 1, std::max(next, at + 2) - at - 2);
      item.is_function = has_parameters && !has_value;
    }
    at = next;
  }
  if (!item.is_function && !has_value && !has_parameters) name_before();
  item.tokens = tokens.first(item.is_function ? at : std::min(at + 1, tokens.size()));
  if (item.head.empty()) item.head = item.tokens;
  if (has(item.head, "operator enum") ||
      (has(item.head, "using typedef") && (has_parameters || has(item.head, "namespace"))))
    item.names.clear();
  return item;
}

/// Blanks out declarations, and leaves the directives among them.
class Pruner {
 public:
  explicit Pruner(std::string text) : text_(std::move(text)), result_(text_) {
    for (const Token& token : tokens_of(text_)) {
      if (token.kind != Token::Kind::kDirective) {
        code_.push_back(token);
      } else if (const auto inner = tokens_of(token.text.substr(1)); inner.size() > 1 && inner[0].text == "define") {
        std::ranges::copy(std::span(inner).subspan(2), std::back_inserter(macros_[inner[1].text]));
      }
    }
    for (Tokens rest = code_; !rest.empty();) {
      const auto brace = std::ranges::find_if(rest, [](const Token& token) { return is_among(token.text, "{ ; ("); });
      const Tokens start(rest.begin(), brace);
      const bool opens_scope = brace != rest.end() && brace->text == "{" &&
                               (has(start, "namespace") || (start.size() == 2 && start[0].text == "extern"));
      rest = rest.subspan(rest[0].text == "}" ? 1
                          : opens_scope       ? start.size() + 1
                                              : items_.emplace_back(read_item(rest)).tokens.size());
    }
  }

  std::string pruned(const std::string& roots) {
    reach(tokens_of(roots));
    std::vector<bool> is_kept(items_.size());
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t i = 0; i < items_.size(); ++i) {
        if (is_kept[i] || !is_wanted(items_[i])) continue;
        keep(items_[i]);
        has_grown = is_kept[i] = true;
      }
    }
    for (std::size_t i = 0; i < items_.size(); ++i) {
      if (!is_kept[i]) blank(items_[i].tokens);
    }
    return result_;
  }

 private:
  template <class Test>
  [[nodiscard]] bool with_macros(Tokens tokens, const Test& test) const {
    return test(tokens) || std::ranges::any_of(tokens, [&](const Token& token) {
             return macros_.contains(token.text) && test(macros_.at(token.text));
           });
  }

  [[nodiscard]] bool is_only_for_the_host(const Item& item) const {
    return !with_macros(item.head, is_for_devices) && with_macros(item.tokens, is_for_the_host);
  }

  static bool is_class(const Item& item) {
    return !item.is_function && !item.body.empty() && has(item.head, "struct class union");
  }

  [[nodiscard]] bool is_wanted(const Item& item) const {
    if (!is_class(item) && is_only_for_the_host(item)) return false;
    // An explicit instance is for other files' sake.
    if (item.tokens.size() > 1 && item.tokens[0].text == "template" && item.tokens[1].text != "<") return false;
    // A macro that pastes words together may name anything.
    return item.names.empty() || (has_pasting_ && is_for_devices(item.head) && !has(item.head, "__global__")) ||
           std::ranges::any_of(item.names, [&](std::string_view name) { return reached_.contains(name); });
  }

  void keep(const Item& item) {
    if (!is_class(item)) return reach(item.tokens);
    reach(item.head);
    for (Tokens rest = item.body; !rest.empty();) {
      if (is_among(rest[0].text, "public protected private :")) {
        rest = rest.subspan(1);
        continue;
      }
      const Item member = read_item(rest);
      rest = rest.subspan(member.tokens.size());
      // Data stays, or the class would have another layout.
      const bool is_method = member.is_function || (has(member.head, "(") && !has(member.head, "= {"));
      is_method&& is_only_for_the_host(member) ? blank(member.tokens) : reach(member.tokens);
    }
  }

  void reach(Tokens tokens) {
    for (const Token& token : tokens) {
      const bool is_pasting = token.kind == Token::Kind::kDirective;
      has_pasting_ = has_pasting_ || (is_pasting && token.text.starts_with("##"));
      if (is_pasting) reach(tokens_of(token.text.substr(1)));
      if (token.kind == Token::Kind::kWord && reached_.insert(token.text).second && macros_.contains(token.text))
        reach(macros_.at(token.text));
    }
  }

  void blank(Tokens tokens) {
    for (const Token& token : tokens) {
      const auto first = result_.begin() + (token.text.data() - text_.data());
      std::replace_if(first, first + std::ssize(token.text), [](char c) { return c != '\n'; }, ' ');
    }
  }

  std::string text_;
  std::string result_;
  std::vector<Token> code_;
  std::map<std::string_view, std::vector<Token>> macros_;
  std::vector<Item> items_;
  Words reached_;
  bool has_pasting_ = false;
};

}  // namespace

std::string device_code_of(const Request& request) {
  std::string roots = request.name + " " + join(request.symbols) + " " + join(request.flags);
  for (const auto& define : request.defines) roots += " " + define.second;
  return Pruner(Flattener(request).flattened(request.text, request.origin)).pruned(roots);
}

std::optional<std::string> unset_constant_of(const Request& request) {
  if (request.language != Language::kCuda || request.text.find("cudaMemcpyToSymbol") == std::string::npos)
    return std::nullopt;
  const std::string code = device_code_of(request);
  const std::vector<Token> kept = tokens_of(code);
  const std::vector<Token> all = tokens_of(request.text);
  for (std::size_t i = 0; i + 3 < all.size(); ++i) {
    if (!all[i].text.starts_with("cudaMemcpyToSymbol") || all[i + 3].text != ",") continue;
    const std::string_view name = all[i + 2].text;
    if (std::ranges::count(kept, name, &Token::text) < 2 || std::ranges::count(request.symbols, name) > 0) continue;
    const auto declared = std::ranges::find(kept, name, &Token::text);
    const auto start = std::ranges::find(std::make_reverse_iterator(declared), kept.rend(), ";", &Token::text).base();
    const auto end =
        std::find_if(declared, kept.end(), [](const Token& token) { return is_among(token.text, "; , = {"); });
    if (has({start, declared}, "__constant__") && end != kept.end() && is_among(end->text, "; ,"))
      return std::string(name);
  }
  return std::nullopt;
}

}  // namespace ferry::detail
