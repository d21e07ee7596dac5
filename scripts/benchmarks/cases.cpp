// Cases made at start-up from the environment, so that one build serves every benchmark.
//   CASES, MS    how many, and how long each sleeps
//   CRASH_EVERY  every nth one segfaults
//   FAIL         each fails a check
//   UNEVEN       every 40th takes 20 times as long, and a device whose folder has "slow" is half as fast
//   PRINT_MB     each prints this much
//   GATE         a file that each process adds a byte to and waits to lock, and each case touches
#include <doctest/doctest.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <string>

static int number(const char* name) { return getenv(name) ? atoi(getenv(name)) : 0; }

static int pass_gate() {
  if (!getenv("GATE")) return -1;
  int gate = open(getenv("GATE"), O_WRONLY | O_APPEND);
  if (write(gate, ".", 1) != 1) abort();
  flock(gate, LOCK_SH);
  flock(gate, LOCK_UN);
  return gate;
}

static void body() {
  static int gate = pass_gate();
  int n = atoi(doctest::getContextOptions()->currentTest->m_name + 4);
  if (number("CRASH_EVERY") && n % number("CRASH_EVERY") == 0) raise(SIGSEGV);
  CHECK_FALSE(number("FAIL"));
  int ms = number("MS");
  char folder[4096];
  if (number("UNEVEN")) ms *= (n % 40 == 39 ? 20 : 1) * (strstr(getcwd(folder, 4096), "slow") ? 2 : 1);
  if (ms) usleep(1000 * ms);
  if (int megabytes = number("PRINT_MB")) {
    std::string text;
    while (text.size() < 1000000) text += "INFO: the tensor has a value that is within its bounds\n";
    while (megabytes--) fwrite(text.data(), 1, 1000000, stdout);
  }
  if (gate >= 0) futimens(gate, nullptr);
}

static int registered = [] {
  static std::deque<std::string> names;
  for (int n = 0; n < number("CASES"); n++) {
    names.push_back("Case" + std::to_string(n) + "_CpuRef_Test");
    doctest::detail::regTest(
        doctest::detail::TestCase(body, __FILE__, n, doctest_detail_test_suite_ns::getCurrentTestSuite()) *
        names.back().c_str());
  }
  return 0;
}();
