#include "lib/base/file.h"
#include "lib/bundle/bundle.h"
#include "lib/client/token.h"
#include "tests/unit/test.h"

typedef struct Signer {
    SecretKey secret;
    PublicKey public;
} Signer;

#define KEYRING_OF(signer) (&(Keyring){.keys = &(signer).public, .count = 1})

static Signer given_signer(void) {
    Signer signer = {.secret = secret_key_generate()};

    signer.public = secret_key_public(&signer.secret);
    return signer;
}

TEST(a_signature_holds_for_one_key_one_label_and_one_text) {
    Signer signer = given_signer(), stranger = given_signer();
    _cleanup_free_ char *signature = signature_make(&signer.secret, "kernel", "text", 4);
    KeyName name;

    assert_ok(signature_verify(KEYRING_OF(signer), signature, "kernel", "text", 4, &name, &failure));
    assert_string_equal(name.hex, key_name(signer.public.id).hex);

    assert_int_equal(signature_verify(KEYRING_OF(signer), signature, "kernel", "Text", 4, &name, NULL), -EBADMSG);
    assert_int_equal(signature_verify(KEYRING_OF(signer), signature, "revoke", "text", 4, &name, NULL), -EBADMSG);
    assert_int_equal(signature_verify(KEYRING_OF(stranger), signature, "kernel", "text", 4, &name, NULL),
                     -EKEYREJECTED);

    char *label = strstr(signature, "comment: kernel\n");
    require(label);
    label[strlen("comment: ")] = 'K';
    assert_int_equal(signature_verify(KEYRING_OF(signer), signature, "Kernel", "text", 4, &name, NULL), -EBADMSG);
}

TEST(keys_come_back_from_their_files) {
    Signer signer = given_signer();
    _cleanup_(keyring_done) Keyring keyring = {0};
    _cleanup_strings_ Vector items = {0};
    SecretKey secret;

    assert_ok(secret_key_write(&signer.secret, "a.key", &failure));
    assert_ok(public_key_write(&signer.public, "a.pub", &failure));
    strings_add(&items, "a.pub");
    vector_push(&items, public_key_format(&signer.public));

    assert_ok(secret_key_read("a.key", &secret, &failure));
    assert_ok(keyring_load(&items, "config.yaml", &keyring, &failure));

    assert_memory_equal(&secret, &signer.secret, sizeof(secret));
    assert_int_equal(keyring.count, 2);
    ARRAY_FOREACH(key, keyring.keys, keyring.count)
        assert_memory_equal(key, &signer.public, sizeof(*key));
    assert_refused(secret_key_read("a.pub", &secret, &failure), -EINVAL, "a.pub");
}

static Buffer given_bundle(const Signer *signer) {
    static const char *const names[] = {BUNDLE_CONFIG, BUNDLE_COMPILED, BUNDLE_TREE, BUNDLE_VMLINUX};
    _cleanup_(bundle_freep) Bundle *bundle = new0(Bundle);
    _cleanup_json_ json_t *description =
        given_json("{'version': '6.1.1', 'release': '6.1.1', 'architecture': 'x86_64',"
                   " 'built': '2026-01-01T00:00:00Z', 'source': {'version': '6.1.1'}}");
    Buffer bytes = {0};

    ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
        Buffer contents = BUFFER(KIB);

        assert_ok(buffer_append(&contents, *name, strlen(*name)));
        bundle_add(bundle, *name, contents);
    }
    assert_ok(bundle_write(bundle, description, &signer->secret, "given.bundle", &failure));
    assert_ok(file_read("given.bundle", MIB, &bytes, &failure));
    return bytes;
}

/* A tar file has padding and a signature has a comment, which nothing signs and nothing uses. */
static bool opens(const Signer *signer, const Buffer *bytes, size_t size, const Bundle *original) {
    _cleanup_(bundle_freep) Bundle *bundle = NULL;
    FILE *file = fopen("changed.bundle", "we");
    PublicKey key = signer->public;

    require(file && fwrite(bytes->data, 1, size, file) == size && fclose(file) == 0);
    if (bundle_open("changed.bundle", &(Keyring){.keys = &key, .count = 1}, &bundle, &failure) < 0)
        return false;

    assert_string_equal(bundle->digest.hex, original->digest.hex);
    assert_int_equal(bundle->file_count, original->file_count);
    ARRAY_FOREACH(member, bundle->files, bundle->file_count)
        assert_string_equal(buffer_text(&member->contents), member->name);
    return true;
}

TEST(no_changed_or_missing_byte_alters_what_a_bundle_holds) {
    Signer signer = given_signer();
    _cleanup_buffer_ Buffer bytes = given_bundle(&signer);
    _cleanup_(bundle_freep) Bundle *original = NULL;
    size_t end = bytes.size, refused = 0;

    assert_ok(bundle_open("given.bundle", KEYRING_OF(signer), &original, &failure));
    while (bytes.data[end - 1] == 0)
        end--;

    for (size_t size = 0; size < end; size += 37)
        assert_false(opens(&signer, &bytes, size, original));

    for (size_t i = 0; i < end; i += 7) {
        bytes.data[i] ^= 1;
        refused += !opens(&signer, &bytes, bytes.size, original);
        bytes.data[i] ^= 1;
    }
    assert_true(refused > end / 7 / 2);
}

TEST(a_kernel_must_be_what_its_manifest_says) {
    Signer signer = given_signer();
    _cleanup_buffer_ Buffer bytes = given_bundle(&signer);
    _cleanup_(bundle_freep) Bundle *bundle = NULL;

    assert_ok(bundle_open("given.bundle", KEYRING_OF(signer), &bundle, &failure));
    assert_true(bundle_check_architecture(bundle, &failure) < 0);
    assert_contains(failure.message, ARCHITECTURE);
}

TEST(a_token_carries_its_coordinators_pin) {
    Pin pin = {{1, 2, 3}}, read_pin;
    _cleanup_free_ char *first = token_generate(&pin), *second = token_generate(&pin);
    Digest first_hash, second_hash;

    assert_ok(token_parse(first, &first_hash, &read_pin));
    assert_ok(token_parse(second, &second_hash, NULL));
    assert_memory_equal(&read_pin, &pin, sizeof(pin));
    assert_string_not_equal(first_hash.hex, second_hash.hex);

    for (size_t length = strlen(first); length-- > 0;) {
        first[length] = '\0';
        assert_int_equal(token_parse(first, NULL, NULL), -EINVAL);
    }
}
