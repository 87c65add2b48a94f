#pragma once

#include <memory>
#include <sstream>
#include <string>

namespace opwright::metadef {

// Success, or a message for the user. Success is one null pointer.
class [[nodiscard]] Status {
 public:
  static Status Ok() { return Status(); }

  template <class... Parts>
  [[gnu::cold, gnu::noinline]] static Status Error(const Parts&... parts) {
    std::ostringstream text;
    (text << ... << parts);
    Status status;
    status.message_ = std::make_unique<std::string>(text.str());
    return status;
  }

  bool ok() const { return message_ == nullptr; }
  std::string message() const { return ok() ? std::string() : *message_; }

 private:
  std::unique_ptr<std::string> message_;
};

}  // namespace opwright::metadef

#define OPWRIGHT_RETURN_IF_ERROR(expression)                                 \
  do {                                                                       \
    if (::opwright::metadef::Status status_ = (expression); !status_.ok()) { \
      return status_;                                                        \
    }                                                                        \
  } while (false)
