// The floor for the server: node:http sending a constant.
import { createServer } from 'node:http';

const body = Buffer.alloc(2048, 'a');
const server = createServer((_request, response) => response.end(body));
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
