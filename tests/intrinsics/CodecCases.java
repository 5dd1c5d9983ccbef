import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Base64;
import javax.crypto.spec.SecretKeySpec;

/** Base64, checksums, digests and ciphers. A cipher's state shows in the repeated calls of a sample. */
final class CodecCases {
  private static final String DIGESTS = "sun.security.provider.";
  private static final String CIPHERS = "com.sun.crypto.provider.";
  private static final String CURVE_FIELD = "sun.security.util.math.intpoly.MontgomeryIntegerPolynomialP256";
  private static final int AES_BLOCK = 16;

  private CodecCases() {}

  static void register() {
    Case.of("java/util/Base64$Encoder", "encodeBlock", CodecCases::encoding);
    Case.of("java/util/Base64$Decoder", "decodeBlock", CodecCases::decoding).sampled(100, 4);
    Case.of("java/util/zip/CRC32", "update", Inputs::anyArguments);
    String checksums = "java/util/zip/CRC32 java/util/zip/CRC32C java/util/zip/Adler32";
    Case.of(checksums, "updateBytes0?|update(Direct)?ByteBuffer0?", CodecCases::checksum)
        .showing(arguments -> Inputs.of(arguments[0], arguments[2], arguments[3]));
    String digests = "DigestBase MD5 SHA SHA2 SHA3 SHA5".replaceAll("\\w+", "sun/security/provider/$0");
    Case.of(digests, "implCompress0|implCompressMultiBlock0", CodecCases::digest)
        .sampled(16, 2)
        .judgedBy((arguments, end) -> Inputs.of(end, stateOf(arguments[0])));
    Case.of("sun/security/provider/SHA3", "keccak", in -> Inputs.of(in.array(long.class, 25))).sampled(8, 2);
    Case.of("com/sun/crypto/provider/AESCrypt", "impl(En|De)cryptBlock", CodecCases::block).sampled(16, 2);
    String modes = "ElectronicCodeBook CipherBlockChaining CounterMode".replaceAll("\\w+", "com/sun/crypto/provider/$0");
    Case.of(modes, "impl(ECB)?(En|De)crypt|implCrypt", CodecCases::mode).sampled(24, 2);
    Case.of("com/sun/crypto/provider/GHASH", "processBlocks", CodecCases::ghash).sampled(16, 2);
    // How many blocks a call makes is up to the VM, and so is the form of a residue.
    Case.of("com/sun/crypto/provider/ChaCha20Cipher", "implChaCha20Block", CodecCases::keyStream)
        .sampled(16, 2)
        .showing(arguments -> Inputs.of(arguments[0]))
        .judgedBy((arguments, length) -> Arrays.copyOf((byte[]) arguments[1], 64));
    Case.of("com/sun/crypto/provider/Poly1305", "processMultipleBlocks", CodecCases::authentication)
        .sampled(40, 2)
        .showing(arguments -> Inputs.of(arguments[1], arguments[2], arguments[3]))
        .judgedBy((arguments, nothing) -> onElement(arguments[0], "a", "asBigInteger").toString());
    Case.of(CURVE_FIELD.replace('.', '/'), "mult", CodecCases::fieldProduct).sampled(100, 2);
  }

  private static Object[] encoding(Inputs in) {
    int groups = in.length() / 3;
    int start = in.below(4);
    int to = in.below(4);
    byte[] source = in.bytes(start + 3 * groups);
    return Inputs.of(Base64.getEncoder(), source, start, source.length, in.bytes(to + 4 * groups), to, in.oneIn(2));
  }

  private static Object[] decoding(Inputs in) {
    boolean isForUrls = in.oneIn(2);
    byte[] text = (isForUrls ? Base64.getUrlEncoder() : Base64.getEncoder()).encode(in.bytes(in.length()));
    if (text.length > 0 && in.oneIn(2)) {
      text[in.upTo(text.length - 1)] = (byte) (char) in.pick('=', '\n', '+', '/', '-', '_', '\u00e9');
    }
    int start = in.upTo(Math.min(text.length, 5));
    int to = in.below(4);
    return Inputs.of(Base64.getDecoder(), text, start, text.length, in.bytes(to + text.length), to, isForUrls, in.oneIn(2));
  }

  private static Object[] checksum(Inputs in) throws ReflectiveOperationException {
    byte[] bytes = in.bytes(in.oneIn(20) ? 6000 : in.length());
    int count = in.upTo(bytes.length);
    int start = in.upTo(bytes.length - count);
    String holder = in.target.holder().getSimpleName();
    // Each half of Adler's sum is a remainder.
    int sum = holder.equals("Adler32") ? in.upTo(65520) << 16 | in.upTo(65520) : in.anyInt();
    Object data = in.type(1) == long.class ? UnsafeCases.nativeCopy(bytes) : bytes;
    return Inputs.of(sum, data, start, holder.equals("CRC32C") ? start + count : count);
  }

  private static Object[] digest(Inputs in) throws ReflectiveOperationException {
    String name =
        switch (in.target.holder().getSimpleName()) {
          case "DigestBase" -> in.inTurn("MD5", "SHA", "SHA2$SHA256", "SHA5$SHA384", "SHA3$SHA256", "MD2");
          case "SHA2" -> in.pick("SHA2$SHA224", "SHA2$SHA256");
          case "SHA3" -> in.pick("SHA3$SHA224", "SHA3$SHA256", "SHA3$SHA512");
          case "SHA5" -> in.pick("SHA5$SHA384", "SHA5$SHA512");
          default -> in.target.holder().getSimpleName();
        };
    Object digest = Internals.construct(DIGESTS + name);
    int size = (int) Internals.read(digest.getClass(), digest, "blockSize");
    int start = in.below(5);
    if (in.target.type().parameterCount() == 3) {
      return Inputs.of(digest, in.bytes(start + size), start);
    }
    int last = start + in.below(3 * size);
    return Inputs.of(digest, in.bytes(last + size), start, last);
  }

  private static Object stateOf(Object digest) {
    return Internals.read(digest.getClass(), digest, digest.getClass().getSimpleName().equals("MD2") ? "X" : "state");
  }

  private static byte[] key(Inputs in) {
    return in.bytes(in.pick(16, 24, 32));
  }

  private static boolean decrypts(Inputs in) {
    return in.target.name().contains("Decrypt");
  }

  private static Object[] block(Inputs in) throws ReflectiveOperationException {
    Object aes = Internals.construct(CIPHERS + "AESCrypt");
    Internals.call(aes.getClass(), aes, "init", decrypts(in), "AES", key(in));
    byte[] source = in.bytes(AES_BLOCK + 3);
    return Inputs.of(aes, source, in.below(4), in.oneIn(3) ? source : in.bytes(AES_BLOCK + 3), in.below(4));
  }

  private static Object[] mode(Inputs in) throws ReflectiveOperationException {
    String name = in.target.holder().getSimpleName();
    Object mode = Internals.construct(CIPHERS + name, Internals.construct(CIPHERS + "AESCrypt"));
    byte[] vector = in.bytes(AES_BLOCK);
    // A counter then carries into its upper bytes.
    Arrays.fill(vector, in.upTo(AES_BLOCK), AES_BLOCK, (byte) -1);
    Internals.call(mode.getClass(), mode, "init", decrypts(in), "AES", key(in), name.endsWith("Book") ? null : vector);
    int length = in.oneIn(12) ? 1100 : in.length();
    length -= name.equals("CounterMode") ? 0 : length % AES_BLOCK;
    // The JDK copies the input unless the output lies at least a block behind it. Counter mode also works in place.
    int lag = name.equals("CounterMode") ? in.below(3) : AES_BLOCK + in.below(3);
    byte[] source = in.bytes(lag + length + 3);
    int from = lag + in.below(4);
    return in.oneIn(3)
        ? Inputs.of(mode, source, from, length, source, from - lag)
        : Inputs.of(mode, source, from, length, in.bytes(length + 3), in.below(4));
  }

  private static Object[] ghash(Inputs in) {
    int blocks = in.below(10);
    int start = in.below(4);
    long[] state = {in.anyLong(), in.anyLong()};
    return Inputs.of(in.bytes(start + AES_BLOCK * blocks), start, blocks, state, new long[] {in.anyLong(), in.anyLong()});
  }

  private static Object[] keyStream(Inputs in) {
    int[] state = (int[]) in.array(int.class, 16);
    // The method has the first four words built in, and HotSpot's routine reads them.
    System.arraycopy(new int[] {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, 0, state, 0, 4);
    state[12] = in.pick(0, 1, in.anyInt(), -9, -8, -1);
    return Inputs.of(state, new byte[1024]);
  }

  private static Object[] authentication(Inputs in) throws ReflectiveOperationException {
    Object mac = Internals.construct(CIPHERS + "Poly1305");
    byte[] key = in.bytes(32);
    byte[] message = in.bytes(16 * in.below(12) + 3);
    key[0] |= 1;
    key[16] |= 1;
    if (in.oneIn(3)) {
      Arrays.fill(key, (byte) -1);
      Arrays.fill(message, (byte) -1);
    }
    Internals.call(mac.getClass(), mac, "engineInit", new SecretKeySpec(key, "Poly1305"), null);
    // A block that goes byte by byte leaves the sum in the JDK's own form.
    Method addByte = mac.getClass().getDeclaredMethod("engineUpdate", byte.class);
    addByte.setAccessible(true);
    for (byte next : in.bytes(16 * in.below(3))) {
      addByte.invoke(mac, next);
    }
    return Inputs.of(
        mac, message, in.below(4), message.length - 3, onElement(mac, "a", "getLimbs"), onElement(mac, "r", "getLimbs"));
  }

  private static Object onElement(Object mac, String field, String method) throws ReflectiveOperationException {
    Object element = Internals.read(mac.getClass(), mac, field);
    return Internals.call(Internals.named("sun.security.util.math.IntegerModuloP"), element, method);
  }

  private static Object[] fieldProduct(Inputs in) {
    long[][] operands = new long[2][5];
    for (long[] limbs : operands) {
      Arrays.setAll(limbs, index -> in.pick(0L, -1L, in.anyLong(), in.anyLong()) >>> (index == 4 ? 17 : 12));
    }
    Object field = Internals.read(Internals.named(CURVE_FIELD), null, "ONE");
    return Inputs.of(field, operands[0], operands[1], in.oneIn(2) ? operands[0] : new long[5]);
  }
}
