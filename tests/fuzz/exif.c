#include "formats/image.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    unsigned orientation = exif_orientation(data, bytes);
    REQUIRE(orientation >= 1 && orientation <= 8);
    return 0;
}
