/* The sheaf command, which shares the extension's copy of the library. Its codecs are Python's. */
#include "python.hpp"

#include <clocale>
#include <string>

extern "C" {
#include "codecs/codecs.h"
#include "output/output.h"
#include "sheaf.h"
}

namespace {

int run_command(const nb::list &words) {
    std::vector<std::string> owned;
    for (const nb::handle word : words)
        owned.emplace_back(nb::cast<nb::bytes>(word).c_str());
    std::vector<char *> arguments(owned.size() + 1);
    for (size_t i = 0; i < owned.size(); i++)
        arguments[i] = owned[i].data();
    (void)std::setlocale(LC_ALL, "C"); /* Python has set the user's. */
    return without_gil([&] { return run_sheaf(static_cast<int>(owned.size()), arguments.data()); });
}

/* Runs a codec under the GIL. An exception becomes a failure of the flag. */
template <typename Body>
outcome with_codecs(const char *flag, Body body) noexcept {
    const nb::gil_scoped_acquire held;
    try {
        return body(nb::module_::import_("sheaf._codecs"));
    } catch (const nb::python_error &error) {
        return FAIL("%s: %s", flag, nb::repr(error.value()).c_str());
    } catch (const std::exception &error) {
        return FAIL("%s: %s", flag, error.what());
    }
}

} // namespace

const char ZIP_MISSING[] = "", PNG_MISSING[] = "";

outcome write_zip(const zip_member *members, int count) {
    FILE *archive = nullptr;
    if (const outcome opened = output_stream(WHOLE_FILE, &archive); opened != DONE)
        return opened;
    return with_codecs("-o", [&](const nb::module_ &codecs) {
        const nb::dict contents;
        for (const zip_member *m = members; m < members + count; m++)
            contents[m->name] = m->file ? nb::cast(fileno(m->file)) : nb::bytes(m->bytes, m->count);
        const int error = nb::cast<int>(codecs.attr("write_zip")(fileno(archive), contents));
        return error ? output_failure(WHOLE_FILE, error) : DONE;
    });
}

outcome write_png(FILE *png, const void *rgb, int width, int height) {
    return with_codecs("--plot", [&](const nb::module_ &codecs) {
        const nb::bytes pixels(rgb, size_t{3} * width * height);
        const auto file = nb::cast<nb::bytes>(codecs.attr("encode_png")(pixels, width, height));
        return fwrite(file.data(), file.size(), 1, png) ? DONE : FAIL("--plot: out of memory");
    });
}

void bind_command(nb::module_ &module) {
    module.def("run_command", run_command);
}
