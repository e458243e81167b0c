// Takes passwords, keys and tokens out of text that goes into a trace.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <vector>

namespace pinscope {

inline constexpr std::string_view kRedacted = "REDACTED";

namespace secrets {

inline bool is_in_a_name(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
}

// "wandb.apiKey" has wandb, api and key.
inline std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words = {""};
  for (std::size_t i = 0; i < name.size(); ++i) {
    const auto c = static_cast<unsigned char>(name[i]);
    const bool follows_lower = i != 0 && std::islower(static_cast<unsigned char>(name[i - 1])) != 0;
    if (!words.back().empty() && (std::isalpha(c) == 0 || (std::isupper(c) != 0 && follows_lower)))
      words.emplace_back();
    if (std::isalpha(c) != 0) words.back() += static_cast<char>(std::tolower(c));
  }
  if (words.size() > 1 && words.back().empty()) words.pop_back();
  return words;
}

// A model has tokens and keys of its own, as in --pad-token and --label-key.
inline bool names_a_secret(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const auto is_one_of = [](const std::string& word, std::initializer_list<std::string_view> list) {
    return std::ranges::count(list, word) != 0;
  };
  std::string last = words.back();
  const std::string before = words.size() > 1 ? words[words.size() - 2] : "";
  if (last == "tokens") return is_one_of(before, {"api", "access", "auth", "hf", "hub"});
  if (last == "keys" && before.empty()) return false;
  if (is_one_of(last, {"keys", "secrets", "passwords"})) last.pop_back();
  if (last == "token")
    return !is_one_of(
        before, {"pad", "eos", "bos", "unk", "sep", "cls", "mask", "stop", "start", "end", "max",
                 "min", "per", "special", "placeholder", "initializer", "image", "next"});
  if (last == "key")
    return is_one_of(
        before, {"", "api", "access", "secret", "private", "license", "auth", "account",
                 "subscription", "encryption", "wandb", "comet", "openai", "hf", "app", "client"});
  if (last == "pass") return is_one_of(before, {"", "db", "user", "smtp", "proxy", "redis"});
  return is_one_of(last, {"pwd", "auth", "authorization", "credential", "credentials", "signature",
                          "sig", "cookie", "webhook"}) ||
         std::ranges::any_of(
             std::array{"password", "passwd", "passphrase", "secret", "apikey", "accesskey",
                        "authtoken", "apitoken", "accesstoken", "hftoken"},
             [&](std::string_view ending) { return last.ends_with(ending); });
}

inline bool looks_like_a_token(std::string_view word) {
  constexpr std::size_t kShortest = 20;
  constexpr std::array<std::string_view, 13> kPrefixes = {
      "hf_",   "sk-",   "ghp_", "gho_", "ghs_",      "github_pat_", "glpat-",
      "xoxb-", "xoxp-", "AKIA", "AIza", "wandb_v1_", "eyJ"};
  // A file's name, such as hf_trainer_with_checkpointing.py, has no long run of letters and digits.
  std::size_t longest = 0;
  for (std::size_t i = 0, run = 0; i < word.size(); ++i)
    longest = std::max(longest,
                       run = std::isalnum(static_cast<unsigned char>(word[i])) != 0 ? run + 1 : 0);
  return word.size() >= kShortest && longest >= 16 &&
         std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return word.starts_with(prefix); });
}

inline bool is_quote(char c) { return c == '"' || c == '\''; }

// The range of the value that follows a secret's name, which ends at `at`. It may be empty.
inline std::pair<std::size_t, std::size_t> value_after(std::string_view text, std::size_t at,
                                                       bool is_option, bool needs_quotes) {
  const auto skip = [&](std::string_view characters) {
    at = std::min(text.find_first_not_of(characters, at), text.size());
  };
  skip("\"']");
  const std::size_t name_end = at;
  skip(" \t");
  if (text.substr(at).starts_with("\\\n")) skip("\\\n \t");
  const bool is_assigned = at < text.size() && (text[at] == '=' || text[at] == ':');
  if (!is_assigned && (!is_option || at == name_end || text.substr(at).starts_with("--")))
    return {};
  if (is_assigned) ++at;
  skip(" \t");
  if (at < text.size() && is_quote(text[at]))
    return {at + 1, std::min(text.find(text[at], at + 1), text.size())};
  if (needs_quotes) return {};
  for (const std::string_view scheme : {"Bearer ", "Basic ", "Token ", "bearer ", "token "}) {
    if (text.substr(at).starts_with(scheme)) at += scheme.size();
  }
  return {at, std::min(text.find_first_of(" \t\n\"'&", at), text.size())};
}

// Of a URL whose "://" ends at `at`: its password, or a lone name, which is often a token.
inline std::pair<std::size_t, std::size_t> password_after(std::string_view text, std::size_t at) {
  const std::string_view url = text.substr(0, text.find_first_of(" \t\n\"'", at));
  const std::size_t colon = url.find(':', at);
  const std::size_t slash = url.find('/', at);
  const std::size_t first_sign = url.find('@', at);
  // A password can have a slash or an @ in it, but a port is only digits.
  const bool has_password = colon < std::min(slash, first_sign) &&
                            url.find_first_not_of("0123456789", colon + 1) != slash;
  if (first_sign == std::string_view::npos || (!has_password && first_sign > slash)) return {};
  if (!has_password) return {at, first_sign};
  return {colon + 1, url.rfind('@', url.find('?', first_sign))};
}

}  // namespace secrets

// In source code only a quoted value is a secret; any other is the name of a variable.
inline std::string without_secrets(std::string_view text, bool is_source = false) {
  using namespace secrets;
  std::string clean;
  for (std::size_t at = 0; at < text.size();) {
    const auto name_end = static_cast<std::size_t>(
        std::find_if_not(text.begin() + at, text.end(), is_in_a_name) - text.begin());
    const std::string_view name = text.substr(at, name_end - at);
    const std::size_t next = std::max(name_end, at + 1);
    std::pair<std::size_t, std::size_t> secret;
    if (text.substr(name_end).starts_with("://")) {
      secret = password_after(text, name_end + 3);
    } else if (looks_like_a_token(name)) {
      secret = {at, name_end};
    } else if (!name.empty() && names_a_secret(name)) {
      secret = value_after(text, name_end, name.starts_with('-'), is_source);
    }
    const bool has_secret = secret.first < secret.second;
    clean.append(text.substr(at, (has_secret ? secret.first : next) - at))
        .append(has_secret ? kRedacted : "");
    at = has_secret ? secret.second : next;
  }
  return clean;
}

inline std::vector<std::string> without_secrets(const std::vector<std::string>& command) {
  std::vector<std::string> clean;
  bool is_a_value = false;
  for (const std::string& word : command) {
    const auto name_end = std::ranges::find_if_not(word, secrets::is_in_a_name);
    const std::string name(word.begin(), name_end);
    const bool is_named = secrets::names_a_secret(name);
    if (is_a_value && !word.starts_with("--")) {
      clean.emplace_back(kRedacted);
    } else if (is_named && name_end != word.end() && *name_end == '=') {
      // The whole rest of the word is the value, whatever is in it.
      clean.push_back(name + "=" + std::string(kRedacted));
    } else {
      clean.push_back(without_secrets(word));
    }
    // yacs takes its options as separate words, such as DB.PASSWORD and its value.
    is_a_value =
        is_named && name_end == word.end() && word.find_first_of("-._") != std::string::npos;
  }
  return clean;
}

}  // namespace pinscope
