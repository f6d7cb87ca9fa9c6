#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace penstock {

// Like std::function, but it moves and never copies, so it can own a buffer. (C++23 calls this
// std::move_only_function.)
template <typename Signature>
class Callback;

template <typename Result, typename... Arguments>
class Callback<Result(Arguments...)> {
 public:
  Callback() = default;
  template <typename Function>
    requires(!std::same_as<Function, Callback> && std::is_invocable_r_v<Result, Function&, Arguments...>)
  Callback(Function function) : target_(std::make_unique<Holder<Function>>(std::move(function))) {}

  explicit operator bool() const { return target_ != nullptr; }
  Result operator()(Arguments... arguments) const {
    return target_->Call(std::forward<Arguments>(arguments)...);
  }

 private:
  struct Target {
    virtual ~Target() = default;
    virtual Result Call(Arguments&&... arguments) = 0;
  };
  template <typename Function>
  struct Holder final : Target {
    explicit Holder(Function held) : function(std::move(held)) {}
    Result Call(Arguments&&... arguments) override { return function(std::forward<Arguments>(arguments)...); }
    Function function;
  };

  std::unique_ptr<Target> target_;
};

}  // namespace penstock
