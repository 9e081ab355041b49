/* What the macros that write options and lists in place are made of. Programs need none of it.
 *
 * In C they are compound literals, which last as long as their block. In C++ a temporary ends with
 * its statement, and no macro can tell an argument from a value that is being stored. So there the
 * macros give a lasting copy, which all equal literals share. */
#ifndef KERATIN_LITERALS_H
#define KERATIN_LITERALS_H

#include <stddef.h>
#include <stdint.h>

#ifndef __cplusplus

#define KT_ARRAY_OF(type, ...) sizeof((type[]){__VA_ARGS__}) / sizeof(type), ((type[]){__VA_ARGS__})
#define KT_ITEMS_OF(type, ...) ((const type[]){__VA_ARGS__})
#define KT_COUNT_OF(type, ...) (sizeof((const type[]){__VA_ARGS__}) / sizeof(type))

/* Every options struct begins with its size, and a zero field or a NULL struct means the default.
 *
 * A bare 0 for a kt_optional therefore means "not given". It lacks its braces, so that warning is
 * turned on for the literal alone. The first term shows the fields to the program's own flags too,
 * since they may make it an error. An expression can hold a pragma only inside a struct. */
#if defined(__clang__) || __GNUC__ >= 12
/* clang-format off */
#define KT_ZERO_WITH(pragmas) (0 * sizeof(struct { pragmas char unused; }))
#define KT_OPTIONS(type, ...)                                               \
    (0 * sizeof((type){.size = 0, __VA_ARGS__}) +                           \
     KT_ZERO_WITH(_Pragma("GCC diagnostic push")                            \
                  _Pragma("GCC diagnostic warning \"-Wmissing-braces\"")) + \
     &(const type){.size = sizeof(type), __VA_ARGS__} +                     \
     KT_ZERO_WITH(_Pragma("GCC diagnostic pop")))
/* clang-format on */
#else
#define KT_OPTIONS(type, ...) (&(const type){.size = sizeof(type), __VA_ARGS__})
#endif

#elif __cplusplus >= 201103L || defined(_MSC_VER)

#include <string.h>

extern "C++" {
#include <atomic>
#include <initializer_list>
#include <new>
#include <type_traits>

/* A copy that lasts as long as the process. The copies form a tree in which the bits of a hash
 * choose the way. It only grows, so it needs no lock. */
template <class T> const T *kt_lasting(const T *items, size_t count) {
    struct alignas(T) alignas(void *) copy {
        std::atomic<copy *> below[2];
        size_t bytes; /* which follow */
    };
    static std::atomic<copy *> root;
    if (!count) return nullptr;
    size_t bytes = count * sizeof(T);
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash + reinterpret_cast<const unsigned char *>(items)[i] + 1) * 0x9e3779b97f4a7c15;
    for (std::atomic<copy *> *place = &root;; hash <<= 1) {
        copy *found = place->load();
        if (!found) {
            copy *fresh = new (::operator new(sizeof(copy) + bytes)) copy();
            fresh->bytes = bytes;
            void *data = memcpy(static_cast<void *>(fresh + 1), items, bytes);
            if (place->compare_exchange_strong(found, fresh)) return static_cast<const T *>(data);
            ::operator delete(fresh);
        }
        const void *data = found + 1;
        if (found->bytes == bytes && !memcmp(data, items, bytes))
            return static_cast<const T *>(data);
        place = &found->below[hash >> 63];
    }
}

template <class T> const T *kt_lasting(std::initializer_list<T> items) {
    return kt_lasting(items.begin(), items.size());
}

/* An int64_t that braces take from any integer, as they do in C. */
struct kt_integer {
    int64_t value;
    kt_integer() = default;
    template <class T, typename std::enable_if<!std::is_class<T>::value, int>::type = 0>
    kt_integer(T number) : value(static_cast<int64_t>(number)) {
    }
    template <class T, typename std::enable_if<std::is_class<T>::value, int>::type = 0>
    kt_integer(const T &number) : value(number) {
    }
};

/* An array that makes its lasting copy only when it becomes a plain pointer. */
template <class T, class Item, size_t N> struct kt_literal {
    Item items[N];
    operator const T *() const {
        return reinterpret_cast<const T *>(kt_lasting(items, N));
    }
};

template <class T, class Item, size_t N>
kt_literal<T, Item, N> kt_literal_of(const Item (&items)[N]) {
    kt_literal<T, Item, N> literal;
    memcpy(literal.items, items, sizeof items);
    return literal;
}

/* A parameter that takes a pointer, or a kt_literal without that copy. */
template <class T> struct kt_borrowed {
    const T *items;
    kt_borrowed(const T *pointer) : items(pointer) {
    }
    template <class U, class Item, size_t N>
    kt_borrowed(const kt_literal<U, Item, N> &literal)
        : kt_borrowed(reinterpret_cast<const U *>(literal.items)) {
    }
};

template <class T> using kt_array_type = T[];
}

/* The fields that a literal leaves out are meant to be zero, and g++ warns of each elsewhere. */
#if defined(__GNUC__) && __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#define KT_ITEMS_OF(type, ...) kt_lasting<type>({__VA_ARGS__})
#define KT_COUNT_OF(type, ...) (sizeof(kt_array_type<type>{__VA_ARGS__}) / sizeof(type))
#define KT_OPTIONS(type, ...) kt_lasting<type>({type{.size = sizeof(type), __VA_ARGS__}})

#endif
#endif
