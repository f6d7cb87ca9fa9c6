#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::ingress {

// What may stand between a file's bytes and a format's rows.
enum class Wrapping : uint8_t {
  kNone,
  kGzip,
  kText,  // gzip, and then UTF-16.
  kJson,  // Those, and then an array around the objects, or line ends within them.
};

// Turns a file, cut anywhere, into the plain UTF-8 that its format reads, in bounded memory. It tells what
// wraps the file from how it starts. Lines keep their numbers where they can. Used by one thread at a time.
class Unwrapper {
 public:
  class Layer;

  explicit Unwrapper(Wrapping wrapping);
  Unwrapper(Unwrapper&& other) noexcept;
  ~Unwrapper();

  // Once Next has given nothing. It borrows `bytes` until that happens again.
  void Put(std::string_view bytes) { raw_ = bytes; }
  void End() { ended_ = true; }
  // Valid until the next call. Empty if it needs more, or after End has given all. Throws Error if the file
  // is damaged or cut short, once it has given what comes before that.
  std::string_view Next();

  // Whether the rest of the file would come out as it goes in.
  bool is_plain() const;

 private:
  struct Stage;

  // What comes out of the first `count` layers.
  std::string_view Pull(size_t count);
  bool HasEnded(size_t count) const;

  std::vector<Stage> layers_;
  std::string_view raw_;
  bool ended_ = false;
};

}  // namespace penstock::ingress
