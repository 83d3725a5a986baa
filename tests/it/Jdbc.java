import com.ibm.as400.access.AS400;
import com.ibm.as400.access.AS400JDBCDriver;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.HexFormat;
import java.util.Properties;
import java.util.StringJoiner;

/**
 * Runs statements through JTOpen, on the loopback port in its argument.
 *
 * <p>It reads the driver's properties as NAME=VALUE lines, an empty line, and a statement on each line. It prints each
 * row as a JSON array, with bytes in hex, and an error as a JSON string that starts with the SQLSTATE.
 */
public class Jdbc {
    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Properties properties = new Properties();
        for (String line; !(line = input.readLine()).isEmpty(); ) {
            String[] parts = line.split("=", 2);
            properties.setProperty(parts[0], parts[1]);
        }
        AS400 system = new AS400("127.0.0.1", (String) properties.remove("user"), (String) properties.remove("password"));
        system.setGuiAvailable(false);
        // JTOpen 9.4 lacks the property portNumber. With a port for every service, it tries no other.
        for (int service = AS400.FILE; service <= AS400.SIGNON; service++) {
            system.setServicePort(service, Integer.parseInt(arguments[0]));
        }
        try (Connection connection = new AS400JDBCDriver().connect(system, properties, null)) {
            for (String sql; (sql = input.readLine()) != null; ) {
                switch (sql) {
                    case "COMMIT" -> connection.commit();
                    case "ROLLBACK" -> connection.rollback();
                    default -> run(connection, sql);
                }
            }
        } catch (SQLException error) {
            System.out.println(quoted(error.getSQLState() + " " + error.getMessage()));
        }
    }

    static void run(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            if (!statement.execute(sql)) {
                return;
            }
            ResultSet rows = statement.getResultSet();
            while (rows.next()) {
                StringJoiner row = new StringJoiner(",", "[", "]");
                for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                    row.add(quoted(value(rows, column)));
                }
                System.out.println(row);
            }
        }
    }

    static String value(ResultSet rows, int column) throws SQLException {
        int type = rows.getMetaData().getColumnType(column);
        if (type != Types.BINARY && type != Types.VARBINARY && type != Types.BLOB) {
            return rows.getString(column);
        }
        byte[] bytes = rows.getBytes(column);
        return bytes == null ? null : HexFormat.of().withUpperCase().formatHex(bytes);
    }

    static String quoted(String text) {
        if (text == null) {
            return "null";
        }
        StringBuilder out = new StringBuilder("\"");
        for (char unit : text.toCharArray()) {
            boolean isPlain = unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\';
            out.append(isPlain ? String.valueOf(unit) : String.format("\\u%04x", (int) unit));
        }
        return out.append('"').toString();
    }
}
