// An entry for Arm NN 23.08's opaque delegate that reads the settings, as later releases do.
#include <armnn_delegate.hpp>
#include <flatbuffers/flatbuffers.h>

#include <sstream>

namespace {

// Offsets into the vtables of TFLiteSettings and ArmNNSettings.
enum { ARMNN_SETTINGS = 34, BACKENDS = 4, FASTMATH = 6, ADDITIONAL_PARAMETERS = 8 };

TfLiteOpaqueDelegate* create(const void* settings) {
    using flatbuffers::String, flatbuffers::Table;
    auto* armnn = static_cast<const Table*>(settings)->GetPointer<const Table*>(ARMNN_SETTINGS);
    std::vector<std::string> words = {
        "backends", armnn->GetPointer<const String*>(BACKENDS)->str(),
        "enable-fast-math", armnn->GetField<uint8_t>(FASTMATH, 0) ? "1" : "0"};
    std::istringstream rest(armnn->GetPointer<const String*>(ADDITIONAL_PARAMETERS)->str());
    for (std::string key, value; getline(rest, key, '=') && getline(rest, value, ',');)
        words.insert(words.end(), {key, value});

    std::vector<const char*> keys, values;
    for (size_t at = 0; at < words.size(); at += 2) {
        printf("option %s is %s\n", words[at].c_str(), words[at + 1].c_str());
        keys.push_back(words[at].c_str());
        values.push_back(words[at + 1].c_str());
    }
    armnnDelegate::DelegateOptions options(keys.data(), values.data(), keys.size(), nullptr);
    auto* delegate = new armnnOpaqueDelegate::ArmnnOpaqueDelegate(options);
    return TfLiteOpaqueDelegateCreate(delegate->GetDelegateBuilder());
}

const TfLiteOpaqueDelegatePlugin plugin = {
    create, armnnOpaqueDelegate::TfLiteArmnnOpaqueDelegateDelete, nullptr};

}  // namespace

extern "C" const TfLiteStableDelegate TFL_TheStableDelegate = {
    TFL_STABLE_DELEGATE_ABI_VERSION, "armnn_delegate", "1.0.0", &plugin};
