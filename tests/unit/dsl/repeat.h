#pragma once

#include <string>

namespace penstock::dsl {

inline std::string Repeat(const std::string& text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

}  // namespace penstock::dsl
