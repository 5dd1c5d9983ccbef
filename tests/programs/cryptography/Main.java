import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Big numbers, checksums, digests, ciphers and Base64, which the VM runs as native routines, on inputs of many sizes. */
public class Main {
    static final Random RANDOM = new Random(11);

    interface Case {
        byte[] run(int size) throws Exception;
    }

    static void check(String label, int sizes, Case action) throws Exception {
        long digest = 0;
        for (int size = 0; size < sizes; size++) {
            for (byte b : action.run(size)) digest = digest * 1_000_003 + b;
        }
        System.out.println(label + ": " + digest);
    }

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    /** Every third one is all ones, which carries furthest. */
    static BigInteger number(int bits) {
        if (RANDOM.nextInt(3) == 0) return BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE);
        return new BigInteger(bits, RANDOM);
    }

    /** Encrypts in two uneven parts, and decrypts in place. */
    static byte[] roundTrip(String name, int size) throws Exception {
        var key = new SecretKeySpec(bytes(name.startsWith("DES") ? 8 : 16 + size % 3 * 8), name.substring(0, 3));
        Cipher cipher = Cipher.getInstance(name);
        byte[] vector = bytes(cipher.getBlockSize());
        // The counter is about to carry.
        Arrays.fill(vector, size % vector.length, vector.length, (byte) -1);
        var parameters = name.contains("GCM") ? new GCMParameterSpec(128, vector)
                : name.contains("ECB") ? null : new IvParameterSpec(vector);
        byte[] plain = bytes(size * 37), secret = new byte[plain.length + 32];
        cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
        int length = cipher.update(plain, 0, size, secret, 0);
        length += cipher.doFinal(plain, size, plain.length - size, secret, length);
        byte[] again = secret.clone();
        cipher.init(Cipher.DECRYPT_MODE, key, parameters);
        if (!Arrays.equals(again, 0, cipher.doFinal(again, 0, length, again, 0), plain, 0, plain.length)) {
            throw new AssertionError(name + " at " + size);
        }
        return secret;
    }

    public static void main(String[] arguments) throws Exception {
        check("products", 400, size -> number(size * 7).multiply(number(RANDOM.nextInt(3000))).toByteArray());
        check("squares", 400, size -> number(size * 13).pow(2).toByteArray());
        check("modular powers", 250, size -> {
            BigInteger modulus = number(size * 17).setBit(0);
            return number(size * 19).modPow(number(70), modulus).toByteArray();
        });
        for (Checksum sum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            check(sum.getClass().getSimpleName(), 200, size -> {
                sum.update(size);
                sum.update(bytes(size * 41 + 3), 3, size * 41);
                sum.update(ByteBuffer.allocateDirect(size + 2).put(bytes(size + 2)).position(1));
                return Long.toString(sum.getValue()).getBytes();
            });
        }
        for (String name : List.of("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512", "SHA3-256")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            check(name, 140, size -> {
                digest.update(bytes(size));
                digest.update(bytes(size * 5 + 1), 1, size * 5);
                return digest.digest();
            });
        }
        for (String mode : List.of("ECB/PKCS5", "CBC/PKCS5", "CTR/No", "GCM/No", "CFB/No")) {
            check("AES " + mode, 70, size -> roundTrip("AES/" + mode + "Padding", size));
        }
        check("DES", 20, size -> roundTrip(size % 2 == 0 ? "DES/CBC/PKCS5Padding" : "DES/CTR/NoPadding", size));
        check("ChaCha20-Poly1305", 70, size -> {
            Cipher cipher = Cipher.getInstance("ChaCha20-Poly1305");
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes(32), "ChaCha20"), new IvParameterSpec(bytes(12)));
            cipher.updateAAD(bytes(size));
            byte[] secret = new byte[size * 38 + 16];
            cipher.doFinal(bytes(size * 37), 0, size * 37, secret, cipher.update(bytes(size), 0, size, secret, 0));
            return secret;
        });

        var encoders = List.of(Base64.getEncoder(), Base64.getUrlEncoder(), Base64.getMimeEncoder());
        var decoders = List.of(Base64.getDecoder(), Base64.getUrlDecoder(), Base64.getMimeDecoder());
        check("Base64 encoding", 600, size -> encoders.get(size % 3).encode(bytes(size / 2)));
        check("Base64 decoding, by the wrong decoder too", 900, size -> {
            try {
                return decoders.get(size % 3).decode(encoders.get(size / 3 % 3).encode(bytes(size / 4)));
            } catch (IllegalArgumentException e) {
                return e.getMessage().getBytes();
            }
        });
    }
}
