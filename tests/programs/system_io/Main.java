import static support.Checks.*;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.FileWriter;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.io.Writer;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/** Files, channels, memory mapping, compression, loopback sockets and child processes. */
public class Main {
  static String text(InputStream in) throws IOException {
    return new String(in.readAllBytes(), StandardCharsets.UTF_8).strip();
  }

  public static void main(String[] args) throws Exception {
    say("arguments", Arrays.toString(args));
    Path dir = Path.of(System.getProperty("scratch.dir"));
    say("working directory", Files.isSameFile(dir, Path.of("")));
    Path file = Files.createDirectories(dir.resolve("a/b")).resolve("note.txt");
    Files.writeString(file, "one\ntwo\n");
    try (Writer out = new FileWriter(file.toFile(), true)) {
      out.write("three\n");
    }
    say("lines", Files.readAllLines(file));
    try (RandomAccessFile in = new RandomAccessFile(file.toFile(), "r")) {
      in.seek(4);
      say("random access", in.readLine() + " of " + in.length());
    }
    Files.copy(file, dir.resolve("a/copy.txt"));
    try (Stream<Path> walk = Files.walk(dir.resolve("a"))) {
      say("walk", walk.map(p -> dir.relativize(p).toString()).sorted().toList());
    }
    show("missing stream", () -> new FileInputStream("absent"));
    show("missing path", () -> Files.size(dir.resolve("absent")));
    attempt("delete full directory", () -> Files.delete(dir.resolve("a")));
    try (FileChannel channel = FileChannel.open(dir.resolve("mapped"), StandardOpenOption.CREATE,
             StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      MappedByteBuffer map = channel.map(FileChannel.MapMode.READ_WRITE, 0, 1 << 20);
      for (int i = 0; i < 1 << 17; i++) {
        map.putLong(i * 0x9e3779b97f4a7c15L);
      }
      map.force();
      ByteBuffer direct = ByteBuffer.allocateDirect(8);
      channel.read(direct, 8003);
      say("mapped write, channel read", direct.getLong(0) + " " + (direct.getLong(0) == map.getLong(8003)));
      show("mapped bounds", () -> map.getLong((1 << 20) - 7));
    }
    byte[] data = Files.readAllBytes(dir.resolve("mapped"));
    CRC32 crc = new CRC32();
    crc.update(data);
    say("crc32", crc.getValue());
    say("sha-256", HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(data)));
    ByteArrayOutputStream packed = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(packed)) {
      out.write(data);
    }
    say("gzip round trip",
        Arrays.equals(
            data, new GZIPInputStream(new ByteArrayInputStream(packed.toByteArray())).readAllBytes()));
    InetAddress loopback = InetAddress.getLoopbackAddress();
    try (ServerSocket server = new ServerSocket(0, 1, loopback)) {
      server.setSoTimeout(20);
      show("accept timeout", server::accept);
      server.setSoTimeout(0);
      Thread echo = spawn(() -> {
        try (Socket peer = server.accept()) {
          System.gc();
          peer.getOutputStream().write(peer.getInputStream().readAllBytes());
        }
      });
      try (Socket client = new Socket(loopback, server.getLocalPort())) {
        System.gc();
        client.getOutputStream().write(data);
        client.shutdownOutput();
        say("echoed", Arrays.equals(data, client.getInputStream().readAllBytes()));
      }
      echo.join();
    }
    ProcessBuilder builder =
        new ProcessBuilder("sh", "-c", "read line; echo $line $GREETING; echo problem >&2; exit 7");
    builder.environment().put("GREETING", "hello");
    Process child = builder.start();
    try (OutputStream in = child.getOutputStream()) {
      in.write("input\n".getBytes(StandardCharsets.UTF_8));
    }
    say("child output", text(child.getInputStream()));
    say("child errors", text(child.getErrorStream()));
    say("child status", child.waitFor());
    show("missing program", () -> new ProcessBuilder("./absent").start());
    attempt("missing native library", () -> System.loadLibrary("absent"));
  }
}
